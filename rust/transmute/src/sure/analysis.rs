//! From a loop to a plan for it, or to the reason why there is none.

use alchemy_air::program::Names;
use alchemy_air::typed::For;

use super::accesses::Accesses;
use super::cost::Prices;
use super::dependences::{self, Dependence};
use super::nest::Nest;
use super::obstacle::Obstacle;
use super::scatter::{self, Scatter};
use super::schedule::Schedule;
use super::values::Values;
use super::{rows, search};

/// Testing a subscript costs so much that only iterations of this weight repay it.
const LIGHTEST_TESTED: f64 = 150.0;

pub struct Plan<'k> {
    pub nest: Nest<'k>,
    pub accesses: Accesses,
    pub scatters: Vec<Scatter<'k>>,
    pub schedule: Schedule,
    /// Whether an iteration of the band takes a short time whatever the data.
    pub is_brief: bool,
    /// Why a schedule that only suits the memory better is not parallel.
    pub obstacle: Option<Obstacle>,
}

pub fn plan<'k>(
    each: &'k For,
    values: &'k Values<'k>,
    names: &Names,
    eager: bool,
    may_retreat: bool,
) -> Result<Plan<'k>, Obstacle> {
    let nest = Nest::of(each, values, names)?;
    if nest.statement_count == 0 {
        return Err(Obstacle::TooShort);
    }
    let accesses = Accesses::of(&nest);
    let prices = Prices::new(&nest, &accesses, eager);
    let is_heavy = eager || prices.weight_of(&Vec::from_iter(0..nest.statement_count)) >= LIGHTEST_TESTED;
    let mut dependences = dependences::find(&nest, &accesses)?;
    let may_test = is_heavy && nest.depth() == 1 && may_retreat;
    let mut scatters = if may_test { scatter::find(&nest, &accesses) } else { Vec::new() };
    scatters.retain(|scatter| dependences.iter().any(|it| it.array == scatter.array && it.may_lie(1, &[1])));
    for scatter in &scatters {
        let after_test = |it: Dependence| if it.array == scatter.array { it.within(&[1]) } else { Some(it) };
        dependences = dependences.into_iter().filter_map(after_test).collect();
    }
    let schedule = search::schedule(&nest, &accesses, &dependences, &prices);
    let schedule = schedule.ok_or_else(|| obstacle(&nest, &dependences))?;
    assert!(schedule.is_legal(&dependences, nest.depth(), nest.statement_count), "a schedule breaks a dependence");
    let (is_brief, obstacle) = (prices.is_brief(), (!schedule.is_parallel()).then(|| obstacle(&nest, &dependences)));
    Ok(Plan { nest, accesses, scatters, schedule, is_brief, obstacle })
}

/// The most telling dependence that the outermost loop carries round a cycle.
fn obstacle(nest: &Nest, dependences: &[Dependence]) -> Obstacle {
    let cycles = search::cycles(&Vec::from_iter(0..nest.statement_count), dependences);
    let is_cyclic = |it: &Dependence| cycles.iter().any(|cycle| cycle.contains(&it.from) && cycle.contains(&it.to));
    let carried = dependences.iter().filter(|it| it.may_lie(1, &rows::unit(0, nest.depth())));
    let worst = carried.min_by_key(|it| (!is_cyclic(it), it.hazard));
    worst.map_or(Obstacle::TooShort, |it| Obstacle::Dependence(it.array, it.hazard))
}
