"""Robotics: quaternions advance by gyroscope readings, and turn accelerations into the world's frame."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


def multiply(p, q):
    w = p[:, 0] * q[:, 0] - np.sum(p[:, 1:] * q[:, 1:], axis=1)
    v = p[:, :1] * q[:, 1:] + q[:, :1] * p[:, 1:] + np.cross(p[:, 1:], q[:, 1:])
    return np.concatenate((w[:, np.newaxis], v), axis=1)


@section
def main(q, gyro, acceleration, dt):
    rate = np.linalg.norm(gyro, axis=1, keepdims=True)
    q = multiply(q, np.hstack([np.cos(rate * dt / 2), np.sin(rate * dt / 2) * gyro / rate]))
    q /= np.linalg.norm(q, axis=1, keepdims=True)
    t = 2 * np.cross(q[:, 1:], acceleration)
    return q, acceleration + q[:, :1] * t + np.cross(q[:, 1:], t) - np.array([0.0, 0.0, 9.81])


def inputs(size):
    n, rng = {"small": 37, "large": 300_000}[size], np.random.default_rng(20)
    return rng.normal(size=(n, 4)), rng.normal(size=(n, 3)), rng.normal(size=(n, 3)), 0.01
