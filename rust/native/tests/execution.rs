//! Memory, exits, interrupts and threads, as the caller of compiled code sees them.

mod support;

use std::sync::atomic::Ordering;
use std::time::Duration;

use alchemy_air::typed::{Array, Binary, Block, Builder, Element, Exit, For, Memory, Op, Operand, Stmt, Type, Var};
use alchemy_native::{Code, Frame, compile, warm_up};

use self::support::{DONE, TestHost, configure, counted, input, map};

const FAILED: Exit = Exit(1);
const INTERRUPTED: Exit = Exit(2);
const BIG: usize = 5000;

fn compiled(build: impl FnOnce(&mut Builder)) -> Code {
    let mut builder = Builder::default();
    build(&mut builder);
    builder.push(Stmt::Exit(DONE));
    compile(builder.finish()).unwrap()
}

fn run(code: &Code, frame: &mut Frame, host: &mut TestHost) -> Exit {
    // SAFETY: the kernels here stay within what they allocate or are lent.
    unsafe { code.run(frame, host) }
}

fn elements(frame: &Frame, array: Array, length: usize) -> &[f64] {
    // SAFETY: the callers ask for elements that the kernel has written.
    unsafe { std::slice::from_raw_parts(frame.contents(array).0.cast(), length) }
}

fn lend(frame: &mut Frame, array: Array, memory: &mut [f64]) {
    // SAFETY: the callers keep the memory until their last run.
    unsafe { frame.lend(array, memory.as_mut_ptr().cast(), memory.len(), 77) }
}

/// Allocates `Var(0)` elements of `Array(0)`, and stores 9 in the first.
fn allocating(keep: bool) -> Code {
    compiled(|builder| {
        let (length, array) = (input(builder, Type::Int), builder.kernel.new_array(Element::Real, true));
        builder.push(Stmt::Allocate { array, length, keep, exit: FAILED });
        builder.push(Stmt::Store { array, index: Operand::ZERO, value: Operand::real(9.0) });
    })
}

fn spin(builder: &mut Builder) -> Stmt {
    Stmt::Loop(builder.kernel.new_label(), vec![Stmt::Poll(INTERRUPTED)])
}

#[test]
fn big_visible_arrays_come_from_the_host_at_their_exact_length() {
    let (code, mut host) = (allocating(false), TestHost::default());
    let mut frame = code.frame();
    let mut token_for = |length: usize| {
        frame.set(Var(0), length as u64);
        assert_eq!(run(&code, &mut frame, &mut host), DONE);
        frame.contents(Array(0)).1
    };
    assert_eq!([10, BIG, BIG, BIG - 1, 10].map(&mut token_for), [None, Some(0), Some(0), Some(1), None]);
    assert_eq!(host.allocations.iter().map(Vec::len).collect::<Vec<_>>(), [BIG, BIG - 1]);
    assert_eq!(host.released, [0, 1]);
}

#[test]
fn a_reset_forgets_everything_and_releases_nothing() {
    let (code, mut host) = (allocating(false), TestHost::default());
    let mut frame = code.frame();
    frame.set(Var(0), BIG as u64);
    run(&code, &mut frame, &mut host);
    frame.reset();
    assert_eq!((frame.get(Var(0)), frame.contents(Array(0)).1, host.released.len()), (0, None, 0));
}

#[test]
fn running_out_of_memory_leaves_the_array_unchanged() {
    for (keep, length) in [(false, BIG as i64), (false, -1), (true, i64::MAX / 8), (true, -1)] {
        let (code, mut memory) = (allocating(keep), [1.0, 2.0]);
        let mut frame = code.frame();
        lend(&mut frame, Array(0), &mut memory);
        frame.set(Var(0), length as u64);
        assert_eq!(run(&code, &mut frame, &mut TestHost { is_exhausted: true, ..TestHost::default() }), FAILED);
        assert_eq!((elements(&frame, Array(0), 2), frame.contents(Array(0)).1), (&[1.0, 2.0][..], Some(77)));
    }
}

#[test]
fn lent_memory_is_written_in_place_only_while_it_keeps_its_contents() {
    for (keep, length, is_in_place) in [(true, 2, true), (true, 3, false), (false, 2, false)] {
        let (code, mut memory) = (allocating(keep), [1.0, 2.0]);
        let mut frame = code.frame();
        lend(&mut frame, Array(0), &mut memory);
        frame.set(Var(0), length);
        run(&code, &mut frame, &mut TestHost::default());
        assert_eq!(frame.contents(Array(0)).1, is_in_place.then_some(77));
        assert!(!keep || elements(&frame, Array(0), 2) == [9.0, 2.0]);
        assert_eq!(memory[0], if is_in_place { 9.0 } else { 1.0 });
    }
}

#[test]
fn a_move_carries_lent_memory_along_and_abandons_what_it_replaces() {
    let code = compiled(|builder| {
        let [to, from] = [(); 2].map(|()| builder.kernel.new_array(Element::Real, true));
        builder.push(Stmt::Move { to, from });
        builder.push(Stmt::Allocate { array: from, length: Operand::ONE, keep: true, exit: FAILED });
        builder.push(Stmt::Store { array: from, index: Operand::ZERO, value: Operand::real(9.0) });
    });
    let (mut frame, mut replaced, mut carried) = (code.frame(), [1.0], [2.0]);
    lend(&mut frame, Array(0), &mut replaced);
    lend(&mut frame, Array(1), &mut carried);
    run(&code, &mut frame, &mut TestHost::default());
    assert_eq!(frame.contents(Array(0)), (carried.as_ptr().cast(), Some(77)));
    assert_eq!((replaced, carried), ([1.0], [2.0]));
}

#[test]
fn frozen_memory_outlasts_later_runs_and_keeps_to_its_limit() {
    let code = compiled(|builder| {
        let (address, array) = (builder.kernel.new_var(Type::Int, true), builder.kernel.new_array(Element::Real, true));
        let frozen = builder.emit(Op::Freeze(Memory::Array(array), Operand::ONE));
        builder.set(address, frozen);
    });
    let mut frame = code.frame();
    let freeze = |value: i32| {
        let mut memory = [f64::from(value)];
        lend(&mut frame, Array(0), &mut memory);
        run(&code, &mut frame, &mut TestHost::default());
        frame.get(Var(0)) as *const f64
    };
    let addresses: Vec<_> = (0..100).map(freeze).collect();
    // SAFETY: the frame has not been reset.
    assert!((0..).zip(addresses).all(|(value, address)| unsafe { *address } == f64::from(value)));

    frame.reset();
    frame.limit_frozen(0);
    let mut memory = [1.0];
    lend(&mut frame, Array(0), &mut memory);
    run(&code, &mut frame, &mut TestHost::default());
    assert_eq!(frame.get(Var(0)), 0);
}

#[test]
fn integer_division_agrees_with_the_processor_at_the_extremes() {
    let dividends = [i64::MIN, i64::MIN + 1, -1001, -8, -7, -1, 0, 1, 7, 8, 999, i64::MAX - 1, i64::MAX];
    for divisor in [-1, 2, 3, 7, 8, 1000, (1 << 31) - 1, 1 << 62, i64::MAX] {
        let code = compiled(|builder| {
            let dividend = input(builder, Type::Int);
            for op in [Binary::Divide, Binary::Remainder] {
                let (var, value) =
                    (builder.kernel.new_var(Type::Int, true), builder.binary(op, dividend, Operand::Int(divisor)));
                builder.set(var, value);
            }
        });
        let mut frame = code.frame();
        for dividend in dividends {
            frame.set(Var(0), dividend as u64);
            run(&code, &mut frame, &mut TestHost::default());
            let expected = [dividend.wrapping_div(divisor), dividend.wrapping_rem(divisor)];
            assert_eq!([Var(1), Var(2)].map(|var| frame.get(var) as i64), expected, "{dividend} by {divisor}");
        }
    }
}

#[test]
fn an_interrupt_stops_endless_loops_of_every_kind() {
    let _turn = configure(3, false);
    warm_up();
    let polling = |builder: &mut Builder| {
        let array = builder.kernel.new_array(Element::Real, true);
        counted(builder, Operand::Int(i64::MAX), |builder, _| {
            builder.push(Stmt::Poll(INTERRUPTED));
            builder.push(Stmt::Allocate { array, length: Operand::ONE, keep: true, exit: FAILED });
        })
    };
    let spinning =
        |builder: &mut Builder| For { body: vec![spin(builder)], ..counted(builder, Operand::Int(9), |_, _| {}) };
    let loops: [&dyn Fn(&mut Builder) -> Stmt; 3] = [&spin, &|it| Stmt::For(polling(it)), &|it| map(spinning(it))];
    for endless in loops {
        let code = compiled(|builder| {
            let stmt = endless(builder);
            builder.push(stmt);
        });
        let mut host = TestHost::default();
        let flag = host.interrupt.clone();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(5));
            flag.store(1, Ordering::Relaxed);
        });
        assert_eq!(run(&code, &mut code.frame(), &mut host), INTERRUPTED);
    }
}

#[test]
fn an_interrupt_leaves_the_state_that_its_poll_sees() {
    let code = compiled(|builder| {
        let [progress, before, after] = [(); 3].map(|()| builder.kernel.new_var(Type::Int, true));
        let each = counted(builder, Operand::Int(1000), |builder, index| {
            builder.set(before, index);
            builder.push(Stmt::Poll(INTERRUPTED));
            builder.set(after, index);
        });
        builder.push(Stmt::For(For { from: Operand::Int(7), progress: Some(progress), ..each }));
    });
    let (mut frame, mut host) = (code.frame(), TestHost::default());
    host.interrupt.store(1, Ordering::Relaxed);
    assert_eq!(run(&code, &mut frame, &mut host), INTERRUPTED);
    assert_eq!([0, 1, 2].map(|var| frame.get(Var(var))), [7, 7, 0]);
}

#[test]
fn the_lowest_exit_wins_and_cancels_later_iterations_that_would_never_end() {
    let _turn = configure(5, true);
    let code = compiled(|builder| {
        let progress = builder.kernel.new_var(Type::Int, true);
        let each = counted(builder, Operand::Int(64), |builder, index| {
            let (condition, then) = (builder.less(Operand::Int(3), index), vec![spin(builder)]);
            builder.push(Stmt::If { condition, then, otherwise: Block::new() });
            let is_early = builder.less(index, Operand::Int(2));
            builder.check(is_early, FAILED);
        });
        builder.push(map(For { progress: Some(progress), ..each }));
    });
    let mut frame = code.frame();
    for _ in 0..20 {
        assert_eq!((run(&code, &mut frame, &mut TestHost::default()), frame.get(Var(0))), (FAILED, 2));
    }
}

/// Adds 1 to the elements of `Array(0)` from `Var(0)` to `Var(1)`, twice over.
fn incrementing() -> Code {
    compiled(|builder| {
        let (from, to) = (input(builder, Type::Int), input(builder, Type::Int));
        let array = builder.kernel.new_array(Element::Real, true);
        let twice = counted(builder, Operand::Int(2), |builder, _| {
            let each = counted(builder, to, |builder, index| {
                let old = builder.load(Memory::Array(array), index);
                let value = builder.add(old, Operand::real(1.0));
                builder.push(Stmt::Store { array, index, value });
            });
            builder.push(map(For { from, ..each }));
        });
        builder.push(Stmt::For(twice));
    })
}

#[test]
fn each_iteration_runs_once_on_as_many_threads_as_are_asked_for() {
    for (threads, eager, length, workers) in [(1, true, 99, 1), (4, true, 99, 4), (4, true, 3, 2), (4, false, 9, 1)] {
        let _turn = configure(threads, eager);
        let (code, mut memory) = (incrementing(), vec![0.0; length]);
        let mut frame = code.frame();
        lend(&mut frame, Array(0), &mut memory);
        frame.set(Var(0), 1);
        frame.set(Var(1), length as u64);
        run(&code, &mut frame, &mut TestHost::default());
        assert_eq!(frame.workers(), workers);
        assert!(memory[0] == 0.0 && memory[1..].iter().all(|&value| value == 2.0), "{memory:?}");
    }
}

#[test]
fn a_long_skeleton_is_complete_whatever_the_cost_model_decides() {
    let _turn = configure(3, false);
    let (code, mut memory) = (incrementing(), vec![0.0; 1_000_003]);
    let mut frame = code.frame();
    lend(&mut frame, Array(0), &mut memory);
    frame.set(Var(1), memory.len() as u64);
    run(&code, &mut frame, &mut TestHost::default());
    assert!(memory.iter().all(|&value| value == 2.0));
}

#[test]
fn an_invalid_kernel_is_an_error_under_eager() {
    let _turn = configure(1, true);
    let mut builder = Builder::default();
    builder.push(Stmt::Check(Operand::ONE, FAILED));
    assert_eq!(compile(builder.finish()).err().as_deref(), Some("invalid kernel: 1 must be of type Bool"));
}
