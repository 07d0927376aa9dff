"""What `tritonlab verify` has to say."""


class Fault(str):
    """It would give a student a wrong verdict, an answer, or an error that is not theirs."""


class Advice(str):
    """The exercise works, and could be better."""


Remark = Fault | Advice
