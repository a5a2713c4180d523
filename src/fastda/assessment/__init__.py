"""Error estimates that redo every learned step in each fold, and wrappers that nest in them."""

from .._engine.splits import Bootstrap, MonteCarlo
from .calibrated import Calibrated
from .classification import Result
from .comparison import Comparison, compare
from .evaluation import evaluate
from .learning import LearningCurve, learning_curve
from .results import RegressionResult
from .tuned import Tuned

__all__ = [
    "Bootstrap",
    "Calibrated",
    "Comparison",
    "LearningCurve",
    "MonteCarlo",
    "RegressionResult",
    "Result",
    "Tuned",
    "compare",
    "evaluate",
    "learning_curve",
]
