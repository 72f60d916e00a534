//! What the test programs share.

#![allow(dead_code, reason = "each test program uses a part")]

use std::sync::atomic::AtomicI32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use alchemy_air::typed::{
    Argument, Builder, Call, Exit, For, Op, Operand, Origin, Routine, Skeleton, SkeletonExpr, Stmt, Type,
};
use alchemy_runtime::{ElementKind, Host, pool};

pub const DONE: Exit = Exit(0);

#[derive(Default)]
pub struct TestHost {
    pub interrupt: Arc<AtomicI32>,
    /// A token is a position here.
    pub allocations: Vec<Vec<u64>>,
    pub released: Vec<usize>,
    pub is_exhausted: bool,
}

impl Host for TestHost {
    fn interrupt_flag(&self) -> *const i32 {
        self.interrupt.as_ptr()
    }

    fn allocate(&mut self, _: ElementKind, length: usize, _: u32) -> Option<(*mut u8, usize)> {
        if self.is_exhausted {
            return None;
        }
        self.allocations.push(vec![0; length]);
        Some((self.allocations.last_mut()?.as_mut_ptr().cast(), self.allocations.len() - 1))
    }

    fn release(&mut self, token: usize) {
        self.released.push(token);
    }
}

/// The pool's settings belong to the process, so tests take turns.
pub fn configure(threads: usize, eager: bool) -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    pool::set_threads(Some(threads));
    pool::set_eager(eager);
    turn
}

pub extern "C" fn bend(x: f64) -> f64 {
    x / (1.0 + x.abs())
}

unsafe extern "C" fn bend_all(input: *const f64, output: *mut f64, count: usize) {
    // SAFETY: the caller passes two runs of this many values.
    (0..count).for_each(|position| unsafe { *output.add(position) = bend(*input.add(position)) });
}

pub extern "C" fn scale(x: f64, factor: i64) -> f64 {
    x * (factor % 5) as f64
}

unsafe extern "C" fn total(values: *const f64, count: i64) -> f64 {
    // SAFETY: the caller passes this many values.
    (0..count as usize).fold(0.0, |sum, position| sum + unsafe { *values.add(position) })
}

unsafe extern "C" fn negate_all(values: *mut f64, count: i64) -> i64 {
    // SAFETY: the caller passes this many values.
    (0..count as usize).for_each(|position| unsafe { *values.add(position) = -*values.add(position) });
    count
}

pub fn call(name: &'static str, arguments: &[Argument]) -> Op {
    let (address, result, batch) = match name {
        "bend" => (bend as *const (), Type::Real, Some(bend_all as *const () as usize)),
        "scale" => (scale as *const (), Type::Real, None),
        "total" => (total as *const (), Type::Real, None),
        "negate_all" => (negate_all as *const (), Type::Int, None),
        _ => panic!("no routine is called {name}"),
    };
    Op::Call(Call {
        routine: Routine { name, address: address as usize, result, batch },
        arguments: arguments.to_vec(),
    })
}

/// A loop from zero, not yet pushed.
pub fn counted(builder: &mut Builder, to: Operand, body: impl FnOnce(&mut Builder, Operand)) -> For {
    let (label, index) = (builder.kernel.new_label(), builder.kernel.new_temp(Type::Int));
    builder.open();
    body(builder, Operand::Temp(index));
    let body = builder.close();
    For { label, index, from: Operand::ZERO, to, body, origin: Origin::Sequence, progress: None, retreat: None }
}

pub fn map(each: For) -> Stmt {
    Stmt::Skeleton(SkeletonExpr { name: Skeleton::Map, each })
}

/// Reads a new visible variable.
pub fn input(builder: &mut Builder, ty: Type) -> Operand {
    let var = builder.kernel.new_var(ty, true);
    builder.get(var)
}
