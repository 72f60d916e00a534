use alchemy_air::typed::{
    Argument, Array, Block, Builder, Call, Element, Exit, For, Memory, Op, Operand, Origin, Routine, Stmt, Type, Unary,
};

use super::{Pace, Plan};

const VALUES: Memory = Memory::Frozen { element: Element::Real, address: Operand::Int(4096) };
const OUT: Array = Array(0);

/// Plans a loop that stores at its index what `body` makes of that index and the element there.
fn plan(is_skeleton: bool, body: impl FnOnce(&mut Builder, Operand, Operand) -> Operand) -> Option<Plan> {
    let mut builder = Builder::default();
    builder.kernel.new_array(Element::Real, true);
    let each = counted(&mut builder, |builder, index| {
        let element = builder.load(VALUES, index);
        let value = body(builder, index, element);
        builder.push(Stmt::Store { array: OUT, index, value });
    });
    Plan::new(&builder.kernel, &each, is_skeleton, 2)
}

fn counted(builder: &mut Builder, body: impl FnOnce(&mut Builder, Operand)) -> For {
    let (label, index) = (builder.kernel.new_label(), builder.kernel.new_temp(Type::Int));
    builder.open();
    body(builder, Operand::Temp(index));
    let (from, to, body) = (Operand::ONE, Operand::Int(100), builder.close());
    For { label, index, from, to, body, origin: Origin::Sequence, progress: None, retreat: None }
}

#[test]
fn a_serial_loop_gets_lanes_only_if_each_iteration_keeps_to_its_own_element() {
    let reading_back = |distance: i64| {
        plan(false, |builder, index, element| {
            let earlier = builder.subtract(index, Operand::Int(distance));
            let old = builder.load(Memory::Array(OUT), earlier);
            builder.add(old, element)
        })
    };
    assert!(reading_back(0).is_some());
    assert!(reading_back(1).is_none());
}

#[test]
fn a_running_sum_takes_costly_terms_from_lanes_and_adds_them_in_order() {
    let summing = |roots: usize, is_stored: bool| {
        plan(false, |builder, _, element| {
            let total = builder.kernel.new_var(Type::Real, true);
            let term = (0..roots).fold(element, |value, _| builder.unary(Unary::Sqrt, value));
            let old = builder.get(total);
            let new = builder.add(old, term);
            builder.set(total, new);
            if is_stored { new } else { term }
        })
    };
    assert!(matches!(
        summing(2, false).unwrap().tail.body[..],
        [Stmt::Let(_, Op::Get(_)), Stmt::Let(..), Stmt::Set(..)]
    ));
    assert!(summing(0, false).is_none());
    assert!(summing(2, true).is_none());
}

#[test]
fn a_running_maximum_is_steady() {
    let planned = plan(false, |builder, _, element| {
        let largest = builder.kernel.new_var(Type::Real, true);
        let old = builder.get(largest);
        let new = builder.max(element, old);
        builder.set(largest, new);
        element
    });
    assert_eq!(planned.unwrap().tail.pace, Pace::Steady);
}

#[test]
fn a_serial_loop_stores_after_its_last_check() {
    let planned = plan(false, |builder, index, element| {
        let other = builder.kernel.new_array(Element::Real, true);
        builder.push(Stmt::Store { array: other, index, value: element });
        let is_small = builder.less(element, Operand::real(1.0));
        builder.check(is_small, Exit(1));
        element
    });
    assert!(matches!(
        planned.unwrap().stages[0].body[..],
        [.., Stmt::Check(..), Stmt::Store { .. }, Stmt::Store { .. }]
    ));
}

#[test]
fn each_call_ends_a_stage() {
    let planned = plan(true, |builder, _, element| {
        let routine = Routine { name: "exp", address: 0, result: Type::Real, batch: Some(0) };
        let mut call = |x| builder.emit(Op::Call(Call { routine, arguments: vec![Argument::Scalar(x)] }));
        let once = call(element);
        let twice = call(once);
        builder.add(twice, element)
    });
    let traffic: Vec<_> =
        planned.unwrap().stages.iter().map(|stage| (stage.inputs.len(), stage.outputs.len())).collect();
    assert_eq!(traffic, [(0, 1), (0, 0), (2, 0)]);
}

#[test]
fn lanes_that_leave_a_loop_early_keep_only_what_they_still_need() {
    let mut vars = None;
    let planned = plan(false, |builder, _, element| {
        let [state, result] = *vars.insert([(); 2].map(|()| builder.kernel.new_var(Type::Real, false)));
        builder.set(state, element);
        let label = builder.kernel.new_label();
        let inner = counted(builder, |builder, _| {
            let old = builder.get(state);
            let new = builder.multiply(old, old);
            builder.set(state, new);
            let (condition, then) = (builder.less(element, new), vec![Stmt::Set(result, new), Stmt::Break(label)]);
            builder.push(Stmt::If { condition, then, otherwise: Block::new() });
        });
        builder.push(Stmt::Scope(label, vec![Stmt::For(inner), Stmt::Set(result, element)]));
        builder.get(result)
    });
    let planned = planned.unwrap();
    assert_eq!(vars.unwrap().map(|var| planned.shapes.blended_vars.contains(&var)), [false, true]);
    assert_eq!((planned.shapes.divergent_labels.len(), planned.vectors()), (1, 4));
}
