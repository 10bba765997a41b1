# forwarding
from localjudge.judging.judge import Judge as BaseJudge

__all__ = ["BaseJudge"]
