//! Specialisation: evaluates the code over abstract values, for the types and functions that are there now, and
//! emits a typed kernel. User functions are inlined, and whatever only R can do becomes an exit.
//!
//! What a loop does to its variables is known only after its body, so the whole program is evaluated again
//! until a pass makes no new [`Findings`].

mod assignment;
mod branches;
mod calls;
mod classes;
mod evaluate;
mod homes;
mod inlining;
mod inputs;
mod journals;
mod loops;
mod promises;
mod quoted;
mod recursion;
mod residents;
mod scopes;
mod tasks;

use alchemy_air::program::{Cause, Program, Remainder, Specialised};
use alchemy_air::services::Services;
use alchemy_air::shape::{Path, Shape};
use alchemy_air::tree::{FuncDef, MAX_DEPTH, Name};
use alchemy_air::typed::{Array, Operand};
use alchemy_builtins::{Emitter, Stop};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Declined, Transmutator};

/// Findings only grow and types only widen, so this is reached only by code that nests values without end.
const MOST_PASSES: usize = 40;
/// Past this many calls, counted after inlining, R runs the code.
const MOST_CALLS: usize = 20_000;

pub fn not_compiled(function: &str) -> String {
    format!("`{function}` is not compiled")
}

pub struct Specialisation;

impl Transmutator for Specialisation {
    fn name(&self) -> &'static str {
        "specialisation"
    }

    fn transmute(&self, program: &mut Program, services: &mut dyn Services) -> Result<(), Declined> {
        let mut findings = Findings::default();
        for _ in 0..MOST_PASSES {
            findings.grew = false;
            let read_whole = findings.read_whole.len();
            let outcome = Specialiser::new(Emitter::new(services, &program.distrusted), &mut findings).run(program);
            if findings.read_whole.len() > read_whole {
                // What was found about a journal says nothing about its list.
                findings.carried.retain(|(_, name), _| !findings.read_whole.contains(name));
            }
            let read_too_early = std::mem::take(&mut findings.read_too_early);
            if !findings.grew {
                read_too_early.into_iter().for_each(|variable| findings.grew |= findings.inherited.insert(variable));
            }
            if findings.grew {
                continue;
            }
            program.specialised = Some(outcome.map_err(|stop| match stop {
                Stop::Exits(Cause::ForceFirst(probe)) => Declined::UntilForced(probe),
                Stop::Exits(Cause::NeedsR(reason)) => Declined::Because(reason),
                _ => Declined::Because("R must run the first statement".into()),
            })?);
            return Ok(());
        }
        Err(Declined::Because("the types of the variables do not settle".into()))
    }
}

/// What earlier passes have learnt. Loops and functions are known by their place in the inlined code.
#[derive(Default)]
struct Findings {
    grew: bool,
    carried: FxHashMap<(Path, Name), residents::Carried>,
    first_round_apart: FxHashSet<Path>,
    /// The variables that a loop in a function reads, in this pass, before they have had a value.
    read_too_early: Vec<(Path, Name)>,
    /// Those that no pass gives a value, so that they start as a copy of the enclosing variable.
    inherited: FxHashSet<(Path, Name)>,
    /// The site's variables whose old value may be read although the program assigns them.
    preloaded: FxHashSet<Name>,
    /// The site's lists that the program reads, so that a journal of its stores is not enough.
    read_whole: FxHashSet<Name>,
    /// The vectors in the site's variables that are changed in place.
    lent: FxHashSet<(Name, Path)>,
    recursive: FxHashMap<*const FuncDef, recursion::Signature>,
}

/// One pass.
struct Specialiser<'a, 'f> {
    e: Emitter<'a>,
    findings: &'f mut Findings,
    result: Specialised,
    state: scopes::State,
    scopes: Vec<scopes::Scope>,
    scope: scopes::ScopeId,
    callables: Vec<calls::Callable>,
    promises: Vec<promises::Pending>,
    inputs: inputs::Inputs,
    homes: homes::Homes,
    /// The arrays that belong to a variable, and so may change in place.
    owners: FxHashMap<Array, (scopes::ScopeId, Name)>,
    loops: Vec<residents::OpenLoop>,
    activations: Vec<inlining::Activation>,
    instances: recursion::Instances,
    /// Whether the site's variables are kept up to date statement by statement.
    commits: bool,
    is_expression: bool,
    /// Whether they are handed to R at the end instead.
    shows_variables: bool,
    remainder: Vec<Remainder>,
    /// The place of the innermost inlined call.
    context: Path,
    /// False inside an operand, where a variable must not change under values that have already been read.
    may_assign: bool,
    /// True while evaluating something that R might not have.
    early: bool,
    /// The first rounds of all loops come here, unless one of these lengths is zero. `None` if that is not certain.
    sure_if_filled: Option<Vec<Operand>>,
    /// How many branches have ended in a jump or an exit.
    departures: usize,
    /// The site's variables that the code before this point assigns.
    assigned_so_far: FxHashSet<Name>,
    /// Whether the last value would print, if that is known.
    visible: Option<bool>,
    calls_left: usize,
    depth_left: usize,
}

impl<'a, 'f> Specialiser<'a, 'f> {
    fn new(mut e: Emitter<'a>, findings: &'f mut Findings) -> Self {
        Specialiser {
            inputs: inputs::Inputs::new(e.hole()),
            e,
            findings,
            result: Specialised::default(),
            state: scopes::State::default(),
            scopes: vec![scopes::Scope::site()],
            scope: scopes::SITE,
            callables: Vec::new(),
            promises: Vec::new(),
            homes: homes::Homes::default(),
            owners: FxHashMap::default(),
            loops: Vec::new(),
            activations: Vec::new(),
            instances: recursion::Instances::default(),
            commits: false,
            is_expression: false,
            shows_variables: false,
            remainder: Vec::new(),
            context: Path::default(),
            may_assign: true,
            early: false,
            sure_if_filled: Some(Vec::new()),
            assigned_so_far: FxHashSet::default(),
            departures: 0,
            visible: None,
            calls_left: MOST_CALLS,
            depth_left: MAX_DEPTH,
        }
    }
}

/// Widens a remembered shape to hold another. `None` stands for values that no shape holds.
fn widen(remembered: &mut Option<Shape>, shape: &Shape, grew: &mut bool) {
    let wider = remembered.as_ref().and_then(|known| known.join(shape)).filter(|wider| !wider.holds_function());
    *grew |= wider != *remembered;
    *remembered = wider;
}
