"""Ways in which the judge could not judge. None of them is an ``AssertionError``."""


class JudgeError(Exception):
    """The judge could not judge. This says nothing about the quality of the text."""


class ModelError(JudgeError):
    """The model could not be found, installed, loaded or run."""


class ModelNotInstalledError(ModelError):
    """The model is not on disk and may not be downloaded."""


class InputTooLongError(JudgeError):
    """The input is longer than the judge reads. Nothing is ever truncated."""


class UnreadableInputError(JudgeError):
    """The model has no tokens for too much of the input, or the input is not text."""


class NotTextError(UnreadableInputError, TypeError):
    """An image, audio or raw bytes stands where text is needed."""


class UnreadableImageError(NotTextError):
    """An image is damaged, is only a link, or was given to a model that reads only text."""


class CalibrationError(JudgeError):
    """A calibration cannot be read, fitted, or applied to this model."""


class JudgeWarning(UserWarning):
    """The judge answered, but there is a reason to doubt the answer or the set-up."""
