"""`tritonlab similar`: which submissions are alike. Code is only ever read here, never run."""
