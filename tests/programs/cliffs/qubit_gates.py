"""One gate on each qubit of a state: reshapes and transposes of changing shapes, round a tiny complex product."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


@section
def main(state, gates):
    qubits = len(gates)
    for q in range(qubits):
        before, after = 2**q, 2 ** (qubits - q - 1)
        front = state.reshape(before, 2, after).transpose(1, 0, 2).reshape(2, -1)
        state[:] = (gates[q] @ front).reshape(2, before, after).transpose(1, 0, 2).reshape(-1)


def inputs(size):
    qubits, rng = {"small": 7, "large": 20}[size], np.random.default_rng(204)
    gates = np.linalg.qr(rng.standard_normal((qubits, 2, 2)) + 1j * rng.standard_normal((qubits, 2, 2)))[0]
    return rng.standard_normal(2**qubits) + 0j, gates
