import os
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from monitor.columns.compiled import compiled

@compiled
def largest(values):
    found = values[0]
    for value in values[1:]:
        found = max(found, value)
    return found

print(largest(np.array([1, 3, 2])), "numba.np.linalg" in sys.modules)
print(largest(np.array([1, 2.5], sys.argv[1])))
"""


def test_a_cached_loop_loads_without_the_compiler_which_still_works_afterwards(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    def printed(kind):
        command = [sys.executable, program, kind]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert printed("int64") == ["3", "True", "2"]
    assert printed("float64") == ["3", "False", "2.5"]
