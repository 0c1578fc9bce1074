from ._domains import *  # noqa: F403
from ._learners import *  # noqa: F403
from ._libsvm import *  # noqa: F403
from ._linalg import *  # noqa: F403
from ._models import *  # noqa: F403
from ._tokens import *  # noqa: F403

level: str
levels: list[str]

def num_threads() -> int: ...
def set_num_threads(n: int) -> None: ...

library: str
