"""Makes the guest's Python keep what it compiles from a zip file.

Ansible sends its library as source with every task, and emulation takes seconds to compile it.
"""

import marshal
import os
import zipimport
import zlib

compile_source = zipimport._compile_source  # type: ignore[attr-defined]


def compile_once(path: str, source: bytes) -> object:
    kept = f"/run/compiled-{os.path.basename(path)}-{zlib.crc32(source):x}"
    if not os.path.exists(kept):
        with open(kept, "wb") as file:
            file.write(marshal.dumps(compile_source(path, source)))
    with open(kept, "rb") as file:
        return marshal.loads(file.read())


zipimport._compile_source = compile_once  # type: ignore[attr-defined]
