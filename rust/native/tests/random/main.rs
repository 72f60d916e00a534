//! Random kernels, interpreted and compiled, must agree in every bit of their visible state and in their exit.
//! `ALCHEMY_SEEDS=from..to` runs other seeds.

mod generator;
mod interpreter;
#[path = "../support/mod.rs"]
mod support;
mod values;

use std::collections::BTreeMap;
use std::ops::Range;

use alchemy_air::typed::{Array, Element, Exit, Kernel, Operand, Stmt, Type, Var, walk, walk_mut};
use alchemy_native::{Frame, compile, optimise};

use self::generator::{Dice, FIRST_RETREAT, FROZEN, LENGTH, LENT, STEP, generate};
use self::interpreter::{State, interpret, zero};
use self::support::{DONE, TestHost, configure};

fn bits(value: Operand) -> u64 {
    match value {
        Operand::Bool(value) => value.into(),
        Operand::Int(value) => value as u64,
        Operand::Real(bits) => bits,
        Operand::Temp(_) => unreachable!("a value is a constant"),
    }
}

/// Which NaN an operation gives is open.
fn agrees(expected: Operand, actual: u64) -> bool {
    bits(expected) == actual || expected.as_real().is_some_and(f64::is_nan) && f64::from_bits(actual).is_nan()
}

/// Random elements, and the same in memory.
fn column(dice: &mut Dice, element: Element, length: usize) -> (Vec<Option<Operand>>, Vec<u64>) {
    let has_nan = dice.chance(10);
    let draw = |_| match element {
        Element::Real if has_nan && dice.chance(4) => Operand::real(f64::NAN),
        Element::Real => Operand::real((dice.below(600) - 100) as f64 / 70.0),
        _ => Operand::Int(dice.below(40) - 8),
    };
    let values: Vec<Operand> = (0..length).map(draw).collect();
    let mut bytes: Vec<u8> =
        values.iter().flat_map(|&it| bits(it).to_le_bytes().into_iter().take(element.size())).collect();
    bytes.resize(length * size_of::<u64>(), 0);
    let memory = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    (values.into_iter().map(Some).collect(), memory)
}

fn difference(kernel: &Kernel, expected: &State, frame: &Frame) -> Option<String> {
    let visible = (0..).zip(&kernel.vars).filter(|(_, var)| var.visible).map(|(number, _)| Var(number));
    for var in visible {
        if expected.vars[var.index()].is_some_and(|value| !agrees(value, frame.get(var))) {
            return Some(format!("{var:?} is {:#x}, not {:?}", frame.get(var), expected.vars[var.index()]));
        }
    }
    for (number, element) in LENT.into_iter().enumerate() {
        let data = frame.contents(Array(number as u32)).0;
        for (index, value) in expected.arrays[number].iter().enumerate() {
            // SAFETY: the array holds as many elements as the interpreter's.
            let actual = unsafe {
                if element == Element::Int32 {
                    *data.cast::<i32>().add(index) as u64
                } else {
                    *data.cast::<u64>().add(index)
                }
            };
            if value.is_some_and(|value| !agrees(value, actual)) {
                return Some(format!("a{number}[{index}] is {actual:#x}, not {value:?}"));
            }
        }
    }
    None
}

/// Gives the exit, which may be a retreat.
fn compare(kernel: &Kernel, seed: u64) -> Result<Exit, String> {
    let mut dice = Dice(!seed);
    let longest = if dice.chance(5) { 300 } else { 40 };
    let length = (10 + dice.below(longest)) as usize;
    let code = compile(kernel.clone())?;
    let mut frame = code.frame();
    let vars = kernel.vars.iter().map(|var| Some(zero(var.ty))).collect();
    let mut state = State { vars, arrays: vec![Vec::new(); kernel.arrays.len()] };
    let (mut frozen, mut memories) = (BTreeMap::new(), Vec::new());
    let mut inputs = vec![(LENGTH, length as i64), (STEP, dice.pick(&[0, 1, 1, 1, 2]))];
    for (var, element) in FROZEN {
        let (values, memory) = column(&mut dice, element, length);
        frozen.insert(memory.as_ptr() as i64, values);
        inputs.push((var, memory.as_ptr() as i64));
        memories.push(memory);
    }
    for (number, element) in LENT.into_iter().enumerate() {
        let (values, mut memory) = column(&mut dice, element, length);
        state.arrays[number] = values;
        // SAFETY: `memories` keeps the elements until the comparison is over.
        unsafe { frame.lend(Array(number as u32), memory.as_mut_ptr().cast(), length, number) };
        memories.push(memory);
    }
    for (var, value) in inputs {
        assert_eq!(kernel.vars[var.index()].ty, Type::Int);
        frame.set(var, value as u64);
        state.vars[var.index()] = Some(Operand::Int(value));
    }
    // These mean something only at an exit inside their loop.
    walk(&kernel.body, &mut |stmt| {
        stmt.as_for().and_then(|each| each.progress).into_iter().for_each(|var| state.vars[var.index()] = None)
    });

    let expected = interpret(kernel, state, frozen);
    // SAFETY: the interpreter has just run the kernel on the same inputs without breaking a rule.
    let exit = unsafe { code.run(&mut frame, &mut TestHost::default()) };
    if exit.0 >= FIRST_RETREAT {
        let is_possible =
            expected.retreats.iter().any(|(it, state)| *it == exit && difference(kernel, state, &frame).is_none());
        return if is_possible {
            Ok(exit)
        } else {
            Err(format!("{exit:?} is taken in a state that its loop never starts in"))
        };
    }
    if exit != expected.exit {
        return Err(format!("{exit:?} is taken, not {:?}", expected.exit));
    }
    difference(kernel, &expected.state, &frame).map_or(Ok(exit), Err)
}

fn finishes_alike(seed: u64) -> bool {
    let mut kernel = generate(seed);
    loop {
        let exit = compare(&kernel, seed).unwrap_or_else(|problem| {
            let mut optimised = kernel.clone();
            optimise(&mut optimised);
            panic!("seed {seed}: {problem}\n{kernel}\noptimised to\n{optimised}")
        });
        if exit.0 < FIRST_RETREAT {
            return exit == DONE;
        }
        walk_mut(&mut kernel.body, &mut |stmt| match stmt {
            Stmt::For(each) => _ = each.retreat.take_if(|retreat| *retreat == exit),
            Stmt::Skeleton(skeleton) => _ = skeleton.each.retreat.take_if(|retreat| *retreat == exit),
            _ => {}
        });
    }
}

fn check_seeds(usual: Range<u64>, threads: usize, eager: bool) {
    let chosen = std::env::var("ALCHEMY_SEEDS").ok().and_then(|it| {
        let (from, to) = it.split_once("..")?;
        Some(from.parse().ok()?..to.parse().ok()?)
    });
    let seeds = chosen.unwrap_or(usual);
    let _turn = configure(threads, eager);
    let finished = seeds.clone().filter(|&seed| finishes_alike(seed)).count();
    // Kernels that all left at once, or never, would test little.
    let total = seeds.count();
    assert!(total < 50 || (total / 10..total * 9 / 10).contains(&finished), "{finished} of {total} ran to their end");
}

#[test]
fn one_thread_agrees_with_the_interpreter() {
    check_seeds(0..100, 1, false);
}

#[test]
fn two_threads_agree_with_the_interpreter() {
    check_seeds(100..160, 2, false);
}

#[test]
fn five_eager_threads_agree_with_the_interpreter() {
    check_seeds(200..260, 5, true);
}
