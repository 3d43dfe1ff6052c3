"""Random keys for compiled loops, whose numbers cost next to nothing to compile and to draw.

Each use of a key of JAX's own generator, Threefry, becomes a loop of twenty rounds. NUTS uses keys
at every leapfrog step, and on a small model those loops take longer than the gradient does.

These keys use SplitMix64 (Steele, Lea and Flood 2014), the generator of Java's `SplittableRandom`.
For a state s of 64 bits, the i-th number is

    mix(s + i g),    i = 1, 2, ...

where g is odd and `mix` is a hash that can be inverted. A new key takes such a number as its state.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import define_prng_impl

from harness.base.tensors import Key, Tensor

_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_MIXING_ROUNDS = ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)))
_LAST_SHIFT = 31
_STATE_BITS = 64
_WORD_BITS = 32  # JAX holds a key as words of this size


def draw_seed(rng: np.random.Generator) -> np.uint64:
    """A random state, for `quick_key`."""
    return rng.integers(2**_STATE_BITS, dtype=np.uint64)


def quick_key(seed: Tensor) -> Key:
    """The key with this state. Use it in JAX's double precision, which has integers of 64 bits."""
    if not jax.config.jax_enable_x64:
        raise RuntimeError("A quick key needs jax.enable_x64(True).")
    return jax.random.key(seed, impl=_SPLITMIX)


def seed_of(key: Key) -> Tensor:
    """The inverse of `quick_key`, with which a later loop goes on where one has stopped."""
    return _as_state(jax.random.key_data(key))


def _mix(values: Tensor) -> Tensor:
    for shift, factor in _MIXING_ROUNDS:
        values = (values ^ (values >> shift)) * factor
    return values ^ (values >> _LAST_SHIFT)


def _numbers(words: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The first numbers of the key that has these words."""
    positions = jnp.arange(1, math.prod(shape) + 1, dtype=np.uint64).reshape(shape)
    return _mix(_as_state(words) + positions * _GAMMA)


def _as_state(words: Tensor) -> Tensor:
    high, low = words.astype(np.uint64)
    return (high << _WORD_BITS) | low


def _as_words(states: Tensor) -> Tensor:
    """With a last axis of two words, the high one first."""
    shifts = np.array([_WORD_BITS, 0], np.uint64)
    return (states[..., None] >> shifts).astype(np.uint32)


def _seed(seed: Tensor) -> Tensor:
    return _as_words(seed.astype(np.uint64))


def _split(words: Tensor, shape: tuple[int, ...]) -> Tensor:
    return _as_words(_numbers(words, shape))


def _fold_in(words: Tensor, number: Tensor) -> Tensor:
    """It counts down from the state, so that it gives none of the keys of a split."""
    return _as_words(_mix(_as_state(words) - number.astype(np.uint64) * _GAMMA))


def _random_bits(words: Tensor, width: int, shape: tuple[int, ...]) -> Tensor:
    return (_numbers(words, shape) >> (_STATE_BITS - width)).astype(f"uint{width}")


_SPLITMIX = define_prng_impl(
    key_shape=(2,),
    seed=_seed,
    split=_split,
    random_bits=_random_bits,
    fold_in=_fold_in,
    name="splitmix64",
    tag="mix",
)
