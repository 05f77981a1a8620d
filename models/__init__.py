"""Networks, training and evaluation. Only `networks`, `training`, `export` and the layers here need PyTorch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from handcue.models.networks.point_lstm import PointLSTM, PointLSTMPSS

__all__ = ["PointLSTM", "PointLSTMPSS"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    from handcue.models.networks import point_lstm

    return getattr(point_lstm, name)
