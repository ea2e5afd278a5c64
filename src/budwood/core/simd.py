"""Fixed-width vectors for kernels.

LLVM maps a vector of any width onto the registers that the processor has, so one kernel serves
AVX-512, AVX2 and Neon without relying on automatic vectorisation. Vectors take `+ - * /` (and
`& | ^ << >>` for integers), comparisons and `v[lane]`; a scalar on either side of an operator is
converted to the lanes' type. A width is a number or a global, never an expression. Nothing here
checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from budwood.core.jit import subkernel

LANES = 16  # float32 values in a cache line.

_INT32 = ir.IntType(32)
_LN2 = float(np.log(2))


class Vector(types.Type):
    """Numba's type for `count` lanes of `dtype`."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _kind(vector: Vector) -> str:
    """Return the letter by which LLVM tells float, signed and unsigned operations apart."""
    if isinstance(vector.dtype, types.Float):
        return "f"
    return "s" if getattr(vector.dtype, "signed", False) else "u"


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes)
    )


def _broadcast(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    if isinstance(source, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    scalar = context.cast(builder, value, source, vector.dtype)
    first = builder.insert_element(blank, scalar, _INT32(0))
    return _shuffle(builder, first, blank, [0] * vector.count)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [index])


def _common(*operands: Any) -> Vector | None:
    """Return the one vector type among vectors and scalars, or None."""
    vectors = {operand for operand in operands if not isinstance(operand, types.Number)}
    found = vectors.pop() if len(vectors) == 1 else None
    return found if isinstance(found, Vector) else None


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """load(array, index, count): `count` items from a flat index into a C-contiguous array."""
    if not isinstance(count, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = Vector(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        pointer = builder.bitcast(address, context.get_value_type(vector).as_pointer())
        return builder.load(pointer, align=1)

    return vector(array, index, count), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """store(array, index, vector): write at a flat index into a C-contiguous array."""
    if array.dtype != vector.dtype or array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        pointer = builder.bitcast(address, arguments[2].type.as_pointer())
        builder.store(arguments[2], pointer, align=1)
        return context.get_dummy_value()

    return types.none(array, index, vector), generate


@intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """item(array, index): one item at a flat index, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments))

    return array.dtype(array, index), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """prefetch(array, index): start fetching the cache line at a flat index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(
            _address(context, builder, signature, arguments), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])
        return context.get_dummy_value()

    return types.none(array, index), generate


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, count: Any) -> Any:
    """splat(np.float32(x), count): every lane `x`, in the scalar's own type."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(context, builder, arguments[0], value, vector)

    return vector(value, count), generate


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """convert(vector, np.int32): each lane's value in another type; floats are truncated."""
    result = Vector(dtype.instance_type, vector.count)
    growth = result.dtype.bitwidth - vector.dtype.bitwidth
    source, target = _kind(vector), _kind(result)
    if source == target == "f":
        name = "fpext" if growth > 0 else "fptrunc"
    elif "f" in (source, target):
        name = f"fpto{target}i" if source == "f" else f"{source}itofp"
    else:
        name = "trunc" if growth < 0 else "sext" if source == "s" else "zext"

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, name)(arguments[0], context.get_value_type(result))

    return result(vector, dtype), generate


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """reinterpret(vector, np.int32): the same bits as lanes of another type."""
    lane = dtype.instance_type
    result = Vector(lane, vector.count * vector.dtype.bitwidth // lane.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), generate


@intrinsic(prefer_literal=True)
def window(_: Any, low: Any, high: Any, start: Any) -> Any:
    """window(low, high, start): one vector's worth of the lanes of both, from a constant `start`.

    With 16 lanes, `window(previous, v, 15)` moves `v` up a lane and takes lane 0 from `previous`.
    """
    if low != high or not isinstance(start, types.IntegerLiteral):
        return None
    lanes = list(range(start.literal_value, start.literal_value + low.count))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], arguments[1], lanes)

    return low(low, high, start), generate


@intrinsic
def join(_: Any, low: Any, high: Any) -> Any:
    """join(low, high): the lanes of both, in one vector."""
    if low != high:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], arguments[1], list(range(2 * low.count)))

    return Vector(low.dtype, 2 * low.count)(low, high), generate


@intrinsic
def reverse(_: Any, vector: Any) -> Any:
    """reverse(vector): the lanes in the opposite order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], arguments[0], list(range(vector.count))[::-1])

    return vector(vector), generate


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """where(mask, a, b): `a` in the lanes where a comparison held, else `b`; one may be scalar."""
    vector = _common(chosen, other)
    if vector is None:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(
            arguments[0],
            _broadcast(context, builder, arguments[1], chosen, vector),
            _broadcast(context, builder, arguments[2], other, vector),
        )

    return vector(mask, chosen, other), generate


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """bits(mask): an int64 with bit i set where a comparison held in lane i."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    """lowest_bit(number): the position of the lowest set bit of a non-zero integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@intrinsic
def count_bits(_: Any, vector: Any) -> Any:
    """count_bits(vector): the number of set bits in each integer lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        name = f"llvm.ctpop.v{kind.count}{kind.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind]), name
        )
        return builder.call(function, arguments)

    return vector(vector), generate


def _lanewise(emit: Callable[..., Any], *functions: Any, compares: bool = False) -> None:
    """Give functions of two operands a meaning for vectors: `emit(builder, kind, a, b)`."""

    def typer(left: Any, right: Any) -> Vector | None:
        vector = _common(left, right)
        return Vector(types.boolean, vector.count) if vector and compares else vector

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        a = _broadcast(context, builder, arguments[0], signature.args[0], vector)
        b = _broadcast(context, builder, arguments[1], signature.args[1], vector)
        return emit(builder, _kind(vector), a, b)

    for function in functions:
        type_callable(function)(lambda context: typer)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *operands)(generate)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: str, a: Any, b: Any) -> Any:
        if kind == "f":  # "contract" lets a product and a sum fuse.
            return getattr(builder, f"f{name}")(a, b, flags=("contract",))
        shift = {"s": "ashr", "u": "lshr"}[kind]
        return getattr(builder, shift if name == "shr" else name)(a, b)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    names = {"f": "fcmp_ordered", "s": "icmp_signed", "u": "icmp_unsigned"}
    return lambda builder, kind, a, b: getattr(builder, names[kind])(symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    compare = _comparison(symbol)
    return lambda builder, kind, a, b: builder.select(compare(builder, kind, a, b), a, b)


def _reduction(emit: Callable[..., Any]) -> Any:
    """Make an intrinsic that folds a vector in halves, so that the order is the same anywhere."""

    @intrinsic
    def reduce(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = arguments[0]
            while (half := value.type.count // 2) > 0:
                low = _shuffle(builder, value, value, list(range(half)))
                high = _shuffle(builder, value, value, list(range(half, 2 * half)))
                value = emit(builder, _kind(vector), low, high)
            return builder.extract_element(value, _INT32(0))

        return vector.dtype(vector), generate

    return reduce


def _saturating(builder: Any, kind: str, a: Any, b: Any) -> Any:
    name = f"llvm.{kind}add.sat.v{a.type.count}{a.type.element.intrinsic_name}"
    signature = ir.FunctionType(a.type, [a.type, b.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [a, b])


def maximum(left: Any, right: Any) -> Any:
    """The larger of each pair of lanes; for kernels only."""


def minimum(left: Any, right: Any) -> Any:
    """The smaller of each pair of lanes; for kernels only."""


def saturating_add(left: Any, right: Any) -> Any:
    """Integer sums that stop at the type's limits; for kernels only."""


largest = _reduction(_extreme(">"))
smallest = _reduction(_extreme("<"))
total = _reduction(_arithmetic("add"))

_lanewise(_extreme(">"), maximum)
_lanewise(_extreme("<"), minimum)
_lanewise(_saturating, saturating_add)
_lanewise(_arithmetic("add"), operator.add, operator.iadd)
_lanewise(_arithmetic("sub"), operator.sub, operator.isub)
_lanewise(_arithmetic("mul"), operator.mul, operator.imul)
_lanewise(_arithmetic("div"), operator.truediv, operator.itruediv)
_lanewise(_arithmetic("and_"), operator.and_, operator.iand)
_lanewise(_arithmetic("or_"), operator.or_, operator.ior)
_lanewise(_arithmetic("xor"), operator.xor)
_lanewise(_arithmetic("shl"), operator.lshift)
_lanewise(_arithmetic("shr"), operator.rshift)
_lanewise(_comparison("<"), operator.lt, compares=True)
_lanewise(_comparison("<="), operator.le, compares=True)
_lanewise(_comparison(">"), operator.gt, compares=True)
_lanewise(_comparison(">="), operator.ge, compares=True)
_lanewise(_comparison("=="), operator.eq, compares=True)


@type_callable(operator.getitem)
def _type_lane(_: Any) -> Any:
    return lambda vector, index: vector.dtype if isinstance(vector, Vector) else None


@lower_builtin(operator.getitem, Vector, types.Integer)
def _lower_lane(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_element(*arguments)


@subkernel
def split_exponent(values: Any) -> tuple[Any, Any]:
    """Split positive float32 lanes into mantissas in [1, 2) and int32 powers of two."""
    raw = reinterpret(values, np.int32)
    return reinterpret((raw & 0x007FFFFF) | 0x3F800000, np.float32), (raw >> 23) - 127


@subkernel
def log(values: Any) -> Any:
    """Return the natural logarithms of positive float32 lanes, to about 1e-6."""
    mantissa, exponent = split_exponent(values)
    z = (mantissa - 2**0.5) / (mantissa + 2**0.5)  # ln(m / sqrt 2) = 2 artanh(z)
    series = z * (2.0 + z * z * (2 / 3 + z * z * (2 / 5 + z * z * (2 / 7))))
    return (convert(exponent, np.float32) + 0.5) * _LN2 + series
