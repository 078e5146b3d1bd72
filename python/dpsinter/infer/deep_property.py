"""Any other property of a structure, such as its band gap."""

from dpsinter.infer._lists import DeepList

__all__ = ["DeepProperty"]


class DeepProperty(DeepList):
    """A model that gives the sum of its atoms' values, or their mean if it is intensive."""

    _kind = "property"

    def get_task_dim(self) -> int:
        return self._native.width

    task_dim = property(get_task_dim)

    def get_intensive(self) -> bool:
        return self._native.intensive

    def get_var_name(self) -> str:
        return self._native.output_name
