"""The measures by name, and their values as text."""

from ateam.text import amount

TITLES = {
    "accuracy": "accuracy",
    "balanced": "balanced accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


def spelled(measure: str, value: float | None) -> str:
    """A measure's value, or nothing if it was not measured."""
    if value is None:
        return ""
    if measure in ("rmse", "mae"):
        return amount(value)
    if measure in ("accuracy", "balanced"):
        return f"{value:.1%}"
    return f"{value:.4f}" if measure == "log_loss" and value < 0.1 else f"{value:z.3f}"


def percent(share: float | None) -> str:
    """A share, with one more digit if it is tiny."""
    return "" if share is None else f"{share:.{2 if 0 < share < 0.01 else 1}%}"
