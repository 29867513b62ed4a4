//! Each kernel does what its comment says.

use offload_cpu::{Args, Device, Image, KernelName, Launch, Queue, Signature};
use offload_kernels::conformance::{self, Mixed, Place, Tally};
use offload_kernels::{doubles, globals, histogram, matmul, saxpy};

struct Runner {
    queue: Queue,
    module: offload_cpu::Module,
}

impl Runner {
    fn new(image: Image) -> Self {
        let context = Device::host().context().unwrap();
        Self {
            queue: context.queue().unwrap(),
            module: context.load(image).unwrap(),
        }
    }

    fn run<S: Signature>(&self, name: KernelName<S>, launch: Launch, args: impl Args<S>) {
        let kernel = self.module.kernel(name).unwrap();
        // SAFETY: each test gives its kernel the buffers and the shape that its comment asks for.
        unsafe { self.queue.launch(&kernel, launch, args).unwrap() };
    }

    fn put<T: offload_cpu::bytemuck::Pod>(&self, values: &[T]) -> offload_cpu::Buffer<T> {
        self.queue.upload(values).unwrap()
    }

    fn get<T: offload_cpu::bytemuck::Pod>(&self, buffer: &offload_cpu::Buffer<T>) -> Vec<T> {
        self.queue.download(buffer).unwrap()
    }
}

fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|i| (i % 13) as f32 - 4.0).collect()
}

#[test]
fn saxpy_stops_at_n() {
    let cpu = Runner::new(saxpy::IMAGE);
    let (x, mut y) = (cpu.put(&ramp(1024)), cpu.put(&[1.0; 1024]));
    cpu.run(
        saxpy::SAXPY,
        Launch::linear(1001, 256),
        (2.0, &x, &mut y, 1001),
    );
    let mut expected: Vec<_> = ramp(1001).iter().map(|x| 2.0 * x + 1.0).collect();
    expected.resize(1024, 1.0);
    assert_eq!(cpu.get(&y), expected);
}

#[test]
fn histogram_counts_any_length_with_any_launch() {
    let cpu = Runner::new(histogram::IMAGE);
    let bytes: Vec<_> = (0..70_001_u64).map(|i| (i * i / 7) as u8).collect();
    let (data, mut counts) = (cpu.put(&bytes), cpu.put(&[0; 256]));
    let mut expected = [u64::from(u32::MAX); 256];
    let mut totals = cpu.put(&expected);
    for (n, groups, size) in [
        (70_001, 7, 256),
        (0, 1, 256),
        (3, 5, 1),
        (4096, 100, 33),
        (65_536, 1, 512),
    ] {
        cpu.run(
            histogram::COUNT_BYTES,
            Launch::groups([groups], [size]),
            (&data, n, &mut counts),
        );
        cpu.run(
            histogram::FLUSH_COUNTS,
            Launch::linear(256, 100),
            (&mut counts, &mut totals),
        );
        bytes[..n as usize]
            .iter()
            .for_each(|&byte| expected[usize::from(byte)] += 1);
        assert_eq!(cpu.get(&totals), expected);
    }
}

#[test]
fn matmul_takes_any_shape() {
    let cpu = Runner::new(matmul::IMAGE);
    for (m, n, k) in [(1, 1, 1), (16, 32, 48), (17, 5, 33), (3, 40, 0)] {
        let (a, b) = (ramp(m * k), ramp(k * n));
        let mut c = cpu.put(&vec![f32::NAN; m * n]);
        let args = (
            &cpu.put(&a),
            &cpu.put(&b),
            &mut c,
            m as u32,
            n as u32,
            k as u32,
        );
        cpu.run(
            matmul::MATMUL,
            Launch::covering([n, m], [matmul::TILE; 2]),
            args,
        );
        let element = |at: usize| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum();
        assert_eq!(cpu.get(&c), (0..m * n).map(element).collect::<Vec<f32>>());
    }
}

#[test]
fn each_loaded_module_has_its_own_globals() {
    let [changed, fresh] = [globals::IMAGE; 2].map(Runner::new);
    changed.run(globals::UPDATE_GLOBALS, Launch::groups([2], [3]), (100,));
    for (cpu, expected) in [
        (changed, [607, 210, 220, 130, 140]),
        (fresh, [7, 10, 20, 30, 40]),
    ] {
        let mut values = cpu.put(&[0; 5]);
        cpu.run(globals::READ_GLOBALS, Launch::linear(1, 1), (&mut values,));
        assert_eq!(cpu.get(&values), expected);
    }
}

#[test]
fn math_agrees_with_rust() {
    let x = 2.5_f64;
    let expected = [
        x.sqrt(),
        x.exp(),
        x.ln(),
        x.sin(),
        x.cos(),
        x.tanh(),
        x.powf(1.5),
        2.0,
    ];
    let cpu = Runner::new(doubles::IMAGE);
    let (mut wide, mut narrow) = (cpu.put(&[[0.0; 8]]), cpu.put(&[[0.0; 8]]));
    let launch = Launch::linear(1, 4);
    cpu.run(
        doubles::DOUBLE_MATH,
        launch,
        (&cpu.put(&[x]), 1.5, &mut wide, 1),
    );
    let floats = Runner::new(conformance::IMAGE);
    floats.run(
        conformance::FLOAT_MATH,
        launch,
        (&cpu.put(&[x as f32]), &mut narrow, 1),
    );
    for (i, expected) in expected.into_iter().enumerate() {
        assert!((cpu.get(&wide)[0][i] - expected).abs() < 1e-13);
        assert!((f64::from(cpu.get(&narrow)[0][i]) - expected).abs() < 1e-5);
    }
}

#[test]
fn items_know_their_place() {
    let cpu = Runner::new(conformance::IMAGE);
    let (group_count, group_size) = ([2, 3, 2], [3, 2, 4]);
    let mut places = cpu.put(&[Place::default(); 6 * 6 * 8]);
    cpu.run(
        conformance::COORDINATES,
        Launch::groups(group_count, group_size),
        (&mut places,),
    );
    for (i, place) in (0..).zip(cpu.get(&places)) {
        let global = [i % 6, i / 6 % 6, i / 36];
        let item = [0, 1, 2].map(|axis| global[axis] % group_size[axis]);
        let group = [0, 1, 2].map(|axis| global[axis] / group_size[axis]);
        assert_eq!(
            place,
            Place {
                item,
                group,
                group_size,
                group_count
            }
        );
    }
}

#[test]
fn values_cross_barriers() {
    let cpu = Runner::new(conformance::IMAGE);
    let (x, mut sums) = (ramp(700), cpu.put(&[0.0; 3]));
    cpu.run(
        conformance::REDUCE,
        Launch::linear(700, 256),
        (&cpu.put(&x), &mut sums, 700),
    );
    assert_eq!(
        cpu.get(&sums),
        x.chunks(256)
            .map(|part| part.iter().sum())
            .collect::<Vec<f32>>()
    );

    let mut values = cpu.put(&[1, 2, 3, 4, 5, 6]);
    cpu.run(
        conformance::REVERSE,
        Launch::groups([2], [2]).shared_bytes(12),
        (&mut values, 3),
    );
    assert_eq!(cpu.get(&values), [3, 2, 1, 6, 5, 4]);

    let mut values = cpu.put(&[1, 3, 9, 0, 5, 5]);
    cpu.run(conformance::CARRY, Launch::groups([2], [3]), (&mut values,));
    assert_eq!(cpu.get(&values), [2, 6, -8, 5, 0, -5]);
}

#[test]
fn atomics_fold_every_value() {
    let cpu = Runner::new(conformance::IMAGE);
    let launch = Launch::linear(3, 2);
    let mut tally = cpu.put(&[Tally {
        all_bits: !0,
        ..Tally::default()
    }]);
    cpu.run(
        conformance::INTEGER_ATOMICS,
        launch,
        (&cpu.put(&[-1, 5, 12]), &mut tally, 3),
    );
    let tally = cpu.get(&tally)[0];
    assert_eq!([tally.sum, tally.min, tally.max], [16, -1, 12]);
    assert_eq!(
        [tally.all_bits, tally.any_bits, tally.odd_bits, tally.count],
        [4, !0, !9, 3]
    );
    assert!([-1, 5, 12].contains(&tally.last));

    let mut results = cpu.put(&[0.0; 3]);
    cpu.run(
        conformance::FLOAT_ATOMICS,
        launch,
        (&cpu.put(&[-1.5, 4.0, 2.0]), &mut results, 3),
    );
    assert_eq!(cpu.get(&results), [4.5, -1.5, 4.0]);
}

#[test]
fn arguments_of_every_size_arrive() {
    let cpu = Runner::new(conformance::IMAGE);
    let (launch, mut seen) = (Launch::linear(1, 8), cpu.put(&[0; 9]));
    let triple = [4.0, 5.0, 6.0];
    let mixed = Mixed {
        byte: 2,
        wide: 1 << 40,
        narrow: -3,
        triple,
        tail: -7,
        ..Mixed::default()
    };
    cpu.run(
        conformance::STRUCT_ARGUMENT,
        launch,
        (1, mixed, 255, &mut seen),
    );
    assert_eq!(cpu.get(&seen), [1, 2, 1 << 40, -3, 4, 5, 6, -7, 255]);
    cpu.run(
        conformance::SCALARS,
        launch,
        (200, -1 << 40, -3, u32::MAX, -5, 6.0, &mut seen),
    );
    assert_eq!(
        cpu.get(&seen)[..6],
        [200, -1 << 40, -3, u32::MAX.into(), -5, 6]
    );
}

#[test]
fn the_small_kernels_write_what_they_say() {
    let cpu = Runner::new(conformance::IMAGE);
    let (launch, x, mut sum) = (
        Launch::linear(2, 4),
        cpu.put(&[1.0, 2.0]),
        cpu.put(&[0.0; 2]),
    );
    cpu.run(conformance::EMPTY, launch, ());
    cpu.run(conformance::ADD, launch, (&x, &x, &mut sum, 2));
    assert_eq!(cpu.get(&sum), [2.0, 4.0]);

    let mut values = cpu.put(&[11, 34]);
    cpu.run(
        conformance::ONE_ITEM,
        Launch::groups([2, 1, 1], [2, 3, 4]),
        (&mut values,),
    );
    cpu.run(conformance::CALL_HELPER, launch, (&mut values, 30, 2));
    assert_eq!(cpu.get(&values), [6, 5]);
    cpu.run(conformance::POKE, launch, (&mut values, 9));
    assert_eq!(cpu.get(&values), [9, 5]);
}
