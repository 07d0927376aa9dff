"""Lets a whole process, such as a test suite's, believe that it has the card. `pytest --tritonlab` uses it."""
