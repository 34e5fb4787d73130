"""Correctly rounded division and square root for operands of moderate size, without a branch.

Newton steps refine the hardware's estimate, and a last step with the exact remainder rounds it, as Markstein showed.
CUDA takes the same steps for such operands. A double's upper half, read as a float, tells its size. A cap on the
estimate of 1 / sqrt(a) lets zero take these steps too.
"""

from offload.ir.types import Type

BRANCHLESS = {
    ("div", Type.F32): """\
float r;
asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(b));
r = fmaf(r, fmaf(-b, r, 1.0f), r);
float q = a * r, exact = fmaf(r, fmaf(-b, q, a), q);
*usual &= (fabsf(b) > 1e-37f) & (fabsf(b) < 1e37f) & ((a == 0) | ((fabsf(a) > 1e-30f) & (fabsf(exact) > 1e-30f)));
return copysignf(exact, q);""",
    ("div", Type.F64): """\
double r;
asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(b));
r = __hiloint2double(__double2hiint(r), 1);
double error = fma(-b, r, 1.0);
r = fma(r, fma(error, error, error), r);
r = fma(r, fma(-b, r, 1.0), r);
double q = a * r, exact = fma(r, fma(-b, q, a), q);
auto size = [](double x) { return fabsf(__int_as_float(__double2hiint(x))); };
bool is_zero = !((__double2hiint(a) & 0x7fffffff) | __double2loint(a));
*usual &= (size(b) > 1e-35f) & (size(b) < 1e35f) & (is_zero | ((size(a) > 1e-35f) & (size(exact) > 1e-35f)));
return copysign(exact, q);""",
    ("sqrt", Type.F32): """\
float r;
asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a));
r = fminf(fabsf(r), 1e16f);
float root = a * r;
*usual &= (a == 0) | ((a > 1e-30f) & (a < 1e38f));
return fmaf(fmaf(-root, root, a), 0.5f * r, root);""",
    ("sqrt", Type.F64): """\
double r;
asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(a));
r = __hiloint2double(min(__double2hiint(r), 0x5f300000), 0);
double error = fma(a, -(r * r), 1.0);
r = fma(fma(error, 0.375, 0.5), r * error, r);
double root = a * r, half = __hiloint2double(__double2hiint(r) - 0x100000, __double2loint(r));
float size = __int_as_float(__double2hiint(a));
*usual &= !(__double2hiint(a) | __double2loint(a)) | ((size > 1e-35f) & (size < 1e35f));
return fma(fma(-root, root, a), half, root);""",
}
