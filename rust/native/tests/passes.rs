//! Each optimisation happens where it should, and not where it must not. The random kernels test that it
//! keeps their meaning.

mod support;

use alchemy_air::typed::{
    Argument, Array, Binary, Block, Builder, Element, Exit, For, Kernel, Memory, Op, Operand, Stmt, Type, Var, walk,
};
use alchemy_native::optimise;

use self::support::{DONE, call, counted, input};

const FAILED: Exit = Exit(1);
const RETREAT: Exit = Exit(2);

/// A kernel under construction, with an input of each kind and a visible variable and array for results.
struct Fixture {
    length: Operand,
    x: Operand,
    values: Memory,
    result: Var,
    out: Array,
}

fn optimised(build: impl FnOnce(&mut Builder, &Fixture)) -> Kernel {
    let mut builder = Builder::default();
    let fixture = Fixture {
        length: input(&mut builder, Type::Int),
        x: input(&mut builder, Type::Real),
        values: Memory::Frozen { element: Element::Real, address: input(&mut builder, Type::Int) },
        result: builder.kernel.new_var(Type::Real, true),
        out: builder.kernel.new_array(Element::Real, true),
    };
    build(&mut builder, &fixture);
    builder.push(Stmt::Exit(DONE));
    let mut kernel = builder.finish();
    optimise(&mut kernel);
    kernel
}

fn count(block: &[Stmt], is_wanted: fn(&Stmt) -> bool) -> usize {
    let mut found = 0;
    walk(block, &mut |stmt| found += usize::from(is_wanted(stmt)));
    found
}

fn innermost(kernel: &Kernel) -> &Block {
    let mut last = None;
    walk(&kernel.body, &mut |stmt| last = stmt.as_for().or(last));
    &last.expect("there is a loop").body
}

fn is_call(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Let(_, Op::Call(_)))
}

fn is_check(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Check(..))
}

fn is_load(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Let(_, Op::Load(..)))
}

fn is_branch(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::If { .. })
}

fn accumulate(builder: &mut Builder, var: Var, term: Operand) {
    let sum = builder.get(var);
    let sum = builder.add(sum, term);
    builder.set(var, sum);
}

fn checked_load(builder: &mut Builder, fixture: &Fixture, index: Operand) -> Operand {
    let is_within = builder.below(index, fixture.length);
    builder.check(is_within, FAILED);
    builder.load(fixture.values, index)
}

fn check_number(builder: &mut Builder, value: Operand, exit: Exit) {
    let is_nan = builder.is_nan(value);
    let is_number = builder.not(is_nan);
    builder.check(is_number, exit);
}

fn when(builder: &mut Builder, condition: Operand, then: impl FnOnce(&mut Builder)) {
    builder.open();
    then(builder);
    let then = builder.close();
    builder.push(Stmt::If { condition, then, otherwise: Block::new() });
}

#[test]
fn unread_work_disappears() {
    let kernel = optimised(|builder, it| {
        let unread = builder.kernel.new_array(Element::Real, false);
        builder.push(Stmt::Allocate { array: unread, length: it.length, keep: false, exit: FAILED });
        let each = counted(builder, it.length, |builder, index| {
            let value = builder.emit(call("bend", &[Argument::Scalar(it.x)]));
            builder.push(Stmt::Store { array: unread, index, value });
        });
        builder.push(Stmt::For(each));
    });
    assert!(matches!(kernel.body[..], [Stmt::Exit(DONE)]), "{kernel}");
}

#[test]
fn a_visible_assignment_goes_only_if_no_exit_can_see_it() {
    let assignments = |has_check: bool| {
        let kernel = optimised(|builder, it| {
            builder.set(it.result, Operand::real(1.0));
            has_check.then(|| check_number(builder, it.x, FAILED));
            builder.set(it.result, it.x);
        });
        count(&kernel.body, |stmt| matches!(stmt, Stmt::Set(..)))
    };
    assert_eq!((assignments(false), assignments(true)), (1, 2));
}

#[test]
fn calls_on_an_array_merge_until_it_changes() {
    let calls = |has_store: bool| {
        let kernel = optimised(|builder, it| {
            for _ in 0..2 {
                let total =
                    builder.emit(call("total", &[Argument::Reads(Memory::Array(it.out)), Argument::Scalar(it.length)]));
                accumulate(builder, it.result, total);
                has_store.then(|| builder.push(Stmt::Store { array: it.out, index: Operand::ONE, value: it.x }));
            }
        });
        count(&kernel.body, is_call)
    };
    assert_eq!((calls(false), calls(true)), (1, 2));
}

#[test]
fn a_short_private_array_becomes_scalars() {
    let kernel = optimised(|builder, it| {
        let (array, three) = (builder.kernel.new_array(Element::Real, false), Operand::Int(3));
        builder.push(Stmt::Allocate { array, length: three, keep: false, exit: FAILED });
        let fill = counted(builder, three, |builder, index| builder.push(Stmt::Store { array, index, value: it.x }));
        let sum = counted(builder, three, |builder, index| {
            let element = builder.load(Memory::Array(array), index);
            accumulate(builder, it.result, element);
        });
        [fill, sum].into_iter().for_each(|each| builder.push(Stmt::For(each)));
    });
    assert!(kernel.body.iter().all(|stmt| matches!(stmt, Stmt::Let(..) | Stmt::Set(..) | Stmt::Exit(_))), "{kernel}");
    assert_eq!(count(&kernel.body, is_load), 0, "{kernel}");
}

#[test]
fn an_invariant_call_leaves_the_loop_unless_it_is_conditional() {
    let kernel_with = |is_conditional: bool| {
        optimised(|builder, it| {
            let each = counted(builder, it.length, |builder, index| {
                let condition = if is_conditional { builder.equal(index, Operand::Int(7)) } else { Operand::TRUE };
                when(builder, condition, |builder| {
                    let term = builder.emit(call("bend", &[Argument::Scalar(it.x)]));
                    accumulate(builder, it.result, term);
                });
            });
            builder.push(Stmt::For(each));
        })
    };
    let hoisted = kernel_with(false);
    assert_eq!(count(innermost(&hoisted), is_call), 0, "{hoisted}");
    assert!(!hoisted.body.iter().any(is_call), "a loop without iterations must not pay for it:\n{hoisted}");
    assert_eq!(count(innermost(&kernel_with(true)), is_call), 1);
}

#[test]
fn affine_checks_leave_the_loop_only_for_a_retreat() {
    let left_inside = |retreat: Option<Exit>| {
        let kernel = optimised(|builder, it| {
            let stride = input(builder, Type::Int);
            let each = counted(builder, Operand::Int(100), |builder, index| {
                builder.set(it.result, it.x);
                let index = builder.multiply(index, stride);
                let (varying, invariant) = (checked_load(builder, it, index), checked_load(builder, it, stride));
                let value = builder.add(varying, invariant);
                builder.push(Stmt::Store { array: it.out, index, value });
            });
            builder.push(Stmt::For(For { retreat, ..each }));
        });
        (count(innermost(&kernel), is_check), count(innermost(&kernel), is_load))
    };
    assert_eq!((left_inside(Some(RETREAT)), left_inside(None)), ((0, 1), (2, 2)));
}

#[test]
fn the_bounds_of_a_loop_decide_checks_on_its_index() {
    let kernel = optimised(|builder, it| {
        let each = counted(builder, it.length, |builder, index| {
            let element = checked_load(builder, it, index);
            accumulate(builder, it.result, element);
        });
        builder.push(Stmt::For(each));
    });
    assert_eq!(count(&kernel.body, is_check), 0, "{kernel}");
}

#[test]
fn an_accumulating_element_is_not_read_back() {
    let kernel = optimised(|builder, it| {
        let each = counted(builder, it.length, |builder, _| {
            let sum = builder.load(Memory::Array(it.out), Operand::ONE);
            let value = builder.add(sum, it.x);
            builder.push(Stmt::Store { array: it.out, index: Operand::ONE, value });
        });
        builder.push(Stmt::For(each));
    });
    assert_eq!(count(innermost(&kernel), is_load), 0, "{kernel}");
}

#[test]
fn neighbouring_subscripts_share_their_varying_part() {
    let kernel = optimised(|builder, it| {
        let each = counted(builder, it.length, |builder, column| {
            for offset in [-1, 1] {
                let neighbour = builder.add(column, Operand::Int(offset));
                let index = builder.multiply(neighbour, it.length);
                let element = builder.load(it.values, index);
                accumulate(builder, it.result, element);
            }
        });
        builder.push(Stmt::For(each));
    });
    assert_eq!(count(innermost(&kernel), |stmt| matches!(stmt, Stmt::Let(_, Op::Binary(Binary::Multiply, ..)))), 1);
}

#[test]
fn a_cheap_early_return_becomes_a_maximum() {
    let kernel = optimised(|builder, it| {
        let each = counted(builder, it.length, |builder, index| {
            let (label, element) = (builder.kernel.new_label(), builder.load(it.values, index));
            builder.open();
            let is_less = builder.less(it.x, element);
            when(builder, is_less, |builder| {
                builder.set(it.result, element);
                builder.push(Stmt::Break(label));
            });
            builder.set(it.result, it.x);
            let body = builder.close();
            builder.push(Stmt::Scope(label, body));
        });
        builder.push(Stmt::For(each));
    });
    assert_eq!(count(innermost(&kernel), is_branch), 0, "{kernel}");
    assert_eq!(count(innermost(&kernel), |stmt| matches!(stmt, Stmt::Let(_, Op::Binary(Binary::Max, ..)))), 1);
}

#[test]
fn checks_for_nan_merge_only_within_one_exit() {
    let checks = |exits: [Exit; 4], checks_sum: bool| {
        let kernel = optimised(|builder, it| {
            let mut sum = it.x;
            for (index, exit) in (0..).zip(exits) {
                let element = builder.load(it.values, Operand::Int(index));
                check_number(builder, element, exit);
                sum = builder.add(sum, element);
            }
            checks_sum.then(|| check_number(builder, sum, FAILED));
            builder.set(it.result, sum);
        });
        count(&kernel.body, is_check)
    };
    assert_eq!(checks([FAILED; 4], false), 2);
    assert_eq!(checks([FAILED; 4], true), 1);
    assert_eq!(checks([1, 2, 3, 4].map(Exit), false), 4);
}

#[test]
fn only_an_exact_reciprocal_replaces_a_division() {
    let divisions = |divisor: f64| {
        let kernel = optimised(|builder, it| {
            let quotient = builder.divide(it.x, Operand::real(divisor));
            builder.set(it.result, quotient);
        });
        count(&kernel.body, |stmt| matches!(stmt, Stmt::Let(_, Op::Binary(Binary::Divide, ..))))
    };
    assert_eq!([4.0, -0.5, 3.0, 0.0, f64::INFINITY].map(divisions), [0, 0, 1, 1, 1]);
}
