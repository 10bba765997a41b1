# forwarding
from localjudge.store.records import checkpoint_files

__all__ = ["checkpoint_files"]
