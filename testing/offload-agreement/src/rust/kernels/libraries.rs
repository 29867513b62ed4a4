//! Crates that know nothing of GPUs.

use glam::{DVec2, IVec3, Mat4, Quat, Vec3, Vec3A, Vec4};

use super::functions::{Function, Results};

pub struct Libraries;

impl Function for Libraries {
    fn call(arguments: [u64; 3], results: &mut impl Results) {
        // Small whole numbers, so that the host's vector instructions round as scalar ones do.
        let [u, v, w] = arguments.map(|word| {
            IVec3::from_array([0, 8, 16].map(|shift| i32::from((word >> shift) as i8 >> 2)))
        });
        results.exact(u.cross(v).dot(w));
        let [u, v, w] = [u, v, w].map(|vector| vector.as_vec3());
        let matrix = Mat4::from_cols(u.extend(0.0), v.extend(1.0), w.extend(2.0), Vec4::ONE);
        let turned = Quat::from_xyzw(0.5, 0.5, 0.5, 0.5) * u;
        results.exact(matrix.determinant() + 0.0);
        results.exact(
            (matrix * matrix.transpose())
                .col(arguments[0] as usize % 4)
                .z
                + 0.0,
        );
        results.exact(turned.lerp(v, 0.25).max(Vec3::NEG_ONE).element_sum() + 0.0);
        results.divided(Vec3A::from(u).distance(w.into()));
        results.exact(DVec2::new(u.x.into(), 0.1).normalize().y);

        let (x, y) = (f64::from(u.x) / 7.0, v.y * 0.3);
        results.exact(libm::erf(x));
        results.exact(libm::expf(y));
        results.exact(libm::ldexp(x, w.z as i32 * 40));
        results.exact(libm::modff(y).0);
        results.exact(libm::floor(x));
        results.exact(libm::sqrt(x));
        results.exact(libm::fma(x, x, 0.1));

        let [x, y] = [x as f32, y].map(half::f16::from_f32);
        results.exact((x * y + x).to_f64());
        results.exact(half::bf16::from_f32(x.to_f32()).to_bits());
    }
}
