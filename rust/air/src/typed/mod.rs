//! Typed AIR: structured loops over machine values, with every R rule already spelled out.
//!
//! A kernel computes the clean path only. Wherever R would warn, fail or do something that the kernel
//! does not, it leaves through a numbered [`Exit`]. The caller knows what each exit means, and finds
//! the state of the computation in the kernel's *visible* variables and arrays.

mod builder;
mod effects;
mod fold;
mod op;
mod range;
mod text;
mod verify;

pub use builder::{Builder, Hole};
pub use effects::{Effects, walk, walk_mut};
pub use op::{Argument, Binary, Call, Comparison, Element, Memory, Op, Operand, Routine, Type, Unary};
pub use range::Range;
pub use verify::verify;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id!(
    /// A value that is defined once and can be used in the rest of its block.
    Temp
);
id!(
    /// A scalar variable. One that is not visible starts as zero.
    Var
);
id!(
    /// A growable buffer. No two arrays share memory, and the kernel tracks their lengths itself.
    Array
);
id!(
    /// Names an enclosing scope or loop.
    Label
);
id!(
    /// A way out of the whole kernel.
    Exit
);
id!(
    /// An entry of [`Kernel::functions`].
    FunctionId
);

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub temps: Vec<Type>,
    pub vars: Vec<VarDecl>,
    pub arrays: Vec<ArrayDecl>,
    pub label_count: u32,
    pub functions: Vec<Function>,
    /// Every path through it ends in an exit.
    pub body: Block,
}

#[derive(Clone, Copy, Debug)]
pub struct VarDecl {
    pub ty: Type,
    /// The caller sets it before the run and may read it after any exit.
    pub visible: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ArrayDecl {
    pub element: Element,
    /// The caller may lend it memory before the run and may read it after any exit.
    pub visible: bool,
}

/// The callee of a recursive call; all others are inlined.
///
/// Each activation has its own copy of the variables and arrays that the body writes. The only other
/// state that it reads is visible variables that nothing sets. It uses no temporary of its caller.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub parameters: Vec<Temp>,
    pub results: Vec<Type>,
    /// Every path through it ends in `Return` or an exit.
    pub body: Block,
}

#[derive(Clone, Debug)]
pub enum Stmt {
    Let(Temp, Op),
    Set(Var, Operand),
    /// The index counts from zero and is within the array's allocation.
    Store {
        array: Array,
        index: Operand,
        value: Operand,
    },
    /// Makes room for `length` elements. The old contents survive only with `keep`, and then growth
    /// takes amortised constant time. Leaves through `exit`, with the array unchanged, when memory runs out.
    Allocate {
        array: Array,
        length: Operand,
        keep: bool,
        exit: Exit,
    },
    /// `Allocate` without `keep`, then a copy of the first `length` elements of other memory.
    Copy {
        to: Array,
        from: Memory,
        length: Operand,
        exit: Exit,
    },
    /// Hands the contents of `from` to `to` in constant time. `from` must be allocated anew before its next use.
    Move {
        to: Array,
        from: Array,
    },
    If {
        condition: Operand,
        then: Block,
        otherwise: Block,
    },
    /// A block that `Break` can leave early.
    Scope(Label, Block),
    /// Repeats its block until `Break`.
    Loop(Label, Block),
    For(For),
    Skeleton(SkeletonExpr),
    Break(Label),
    /// Leaves through the exit unless the condition holds.
    Check(Operand, Exit),
    /// Leaves through the exit if the user has asked to interrupt. A backend may skip it in most
    /// iterations, as long as an interrupt is noticed within a few milliseconds.
    Poll(Exit),
    Exit(Exit),
    /// An exit taken inside the function leaves the whole kernel.
    Invoke {
        function: FunctionId,
        arguments: Vec<Argument>,
        results: Vec<Temp>,
    },
    Return(Vec<Operand>),
}

/// Runs `body` with `index` counting up from `from` to just below `to`.
#[derive(Clone, Debug)]
pub struct For {
    pub label: Label,
    pub index: Temp,
    pub from: Operand,
    pub to: Operand,
    pub body: Block,
    pub origin: Origin,
    /// A visible variable that holds `index` whenever an exit is taken inside the body.
    pub progress: Option<Var>,
    /// An exit that may be taken just before the loop for any reason, such as a failed test that stands
    /// for the checks of all iterations. The caller then compiles the loop again without a retreat.
    pub retreat: Option<Exit>,
}

/// What a counted loop stands for in the R code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A `for` loop, or a builtin whose steps may depend on each other.
    Sequence,
    /// An operation on whole vectors, element by element.
    ElementWise,
    /// A map function over this many collections.
    Map { collections: usize },
}

/// A loop whose iterations may run in any order, on any thread.
///
/// Variables that the body sets, and arrays that it allocates, copies to or moves, are private to an
/// iteration: they are not visible, and hold nothing before it or after it. The body stores to other
/// arrays only where no other iteration reads or stores, and never breaks out of the loop.
///
/// If iterations take exits, the one with the lowest index decides, and all before it have finished.
/// Later ones may or may not have stored their results.
#[derive(Clone, Debug)]
pub struct SkeletonExpr {
    pub name: Skeleton,
    pub each: For,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skeleton {
    /// Applies a function to each element of one collection.
    Map,
    /// Lines up the elements of several collections, without computing on them.
    Zip,
    /// Applies a function to corresponding elements of several collections.
    ZipWith,
    /// The independent iterations of a loop.
    DoPar,
}

impl Skeleton {
    pub fn name(self) -> &'static str {
        match self {
            Skeleton::Map => "MAP",
            Skeleton::Zip => "ZIP",
            Skeleton::ZipWith => "ZIPW",
            Skeleton::DoPar => "DOPAR",
        }
    }
}

impl Kernel {
    pub fn new_temp(&mut self, ty: Type) -> Temp {
        self.temps.push(ty);
        Temp(self.temps.len() as u32 - 1)
    }

    pub fn new_var(&mut self, ty: Type, visible: bool) -> Var {
        self.vars.push(VarDecl { ty, visible });
        Var(self.vars.len() as u32 - 1)
    }

    pub fn new_array(&mut self, element: Element, visible: bool) -> Array {
        self.arrays.push(ArrayDecl { element, visible });
        Array(self.arrays.len() as u32 - 1)
    }

    pub fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }

    pub fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Temp(temp) => self.temps[temp.index()],
            Operand::Bool(_) => Type::Bool,
            Operand::Int(_) => Type::Int,
            Operand::Real(_) => Type::Real,
        }
    }

    pub fn element_of(&self, memory: Memory) -> Element {
        match memory {
            Memory::Array(array) => self.arrays[array.index()].element,
            Memory::Frozen { element, .. } => element,
        }
    }

    pub fn result_type(&self, op: &Op) -> Type {
        match op {
            Op::Alias(operand) | Op::Binary(_, operand, _) | Op::Select(_, operand, _) => self.type_of(*operand),
            Op::Unary(unary, _) => unary.signature().1,
            Op::Compare(..) => Type::Bool,
            Op::Get(var) => self.vars[var.index()].ty,
            Op::Load(memory, _) => self.element_of(*memory).loaded_as(),
            Op::Call(call) => call.routine.result,
            Op::Freeze(..) => Type::Int,
        }
    }
}
