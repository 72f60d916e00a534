//! Densities, distribution functions and quantiles, through the running R's Rmath.
//!
//! Each guard keeps to arguments for which R's function neither warns nor checks for an interrupt.
//! `qbinom`, `qpois` and `qnbinom` are absent because their search checks for one as it starts.

use std::mem::transmute;
use std::sync::LazyLock;

use alchemy_air::typed::{Operand, Range, Routine};
use alchemy_air::value::Value;
use alchemy_numerics::batch::by_magnitude;

use super::apply;
use super::math::{is_count, is_moderate, recycled};
use crate::arguments::Arguments;
use crate::routines::{rmath, routine};
use crate::table::{Builtin, Meaning, REFUSED};
use crate::{Emitter, Outcome, Scalar, unsupported};

/// How a formal of the R function becomes an argument of the C function.
#[derive(Clone, Copy)]
enum Formal {
    Required,
    Default(f64),
    /// A rate, which Rmath takes as a scale. A formal that gives the scale itself may follow.
    Rate,
    Scale,
    Flag(bool),
}

use Formal::{Default, Flag, Rate, Required, Scale};

macro_rules! distribution {
    ($name:literal, [$($formal:literal: $how:expr),*], $routine:expr) => {
        Builtin::element_wise($name, &[$($formal),*], |e, args| evaluate(e, args, &[$(($formal, $how)),*], $routine)).from("stats")
    };
}

macro_rules! density {
    ($name:literal, $symbol:literal, [$($formal:literal: $how:expr),*], |$($real:ident),*| $silent:expr) => {
        distribution!($name, ["x": Required, $($formal: $how,)* "log": Flag(false)], rmath!($symbol, |$($real),*; log| $silent))
    };
}

macro_rules! tail {
    ($name:literal, $first:literal, $symbol:literal, [$($formal:literal: $how:expr),*], |$($real:ident),*; $log:ident| $silent:expr) => {
        distribution!(
            $name,
            [$first: Required, $($formal: $how,)* "lower.tail": Flag(true), "log.p": Flag(false)],
            rmath!($symbol, |$($real),*; lower, $log| $silent)
        )
    };
}

const PNORM: Builtin =
    tail!("pnorm", "q", c"Rf_pnorm5", ["mean": Default(0.0), "sd": Default(1.0)], |q, mean, sd; log| true);

/// `pnorm(q)`, which is common on long vectors. It takes another path for each range of `q`, so a batch of calls is
/// quicker when they are made in order of size.
fn standard_pnorm() -> Routine {
    type Pnorm = extern "C" fn(f64, f64, f64, i64, i64) -> f64;
    // SAFETY: `rmath!` describes a function of this type.
    static GENERAL: LazyLock<Pnorm> =
        LazyLock::new(|| unsafe { transmute(rmath!(c"Rf_pnorm5", |q, mean, sd; lower, log| true).address) });
    extern "C" fn pnorm(q: f64) -> f64 {
        GENERAL(q, 0.0, 1.0, 1, 0)
    }
    unsafe extern "C" fn batch(input: *const f64, output: *mut f64, count: usize) {
        // SAFETY: a batch routine has the same contract.
        unsafe { by_magnitude(pnorm, input, output, count) }
    }
    Routine { batch: Some(batch as *const () as usize), ..routine!(pnorm) }
}

pub const BUILTINS: &[Builtin] = &[
    density!("dnorm", c"Rf_dnorm4", ["mean": Default(0.0), "sd": Default(1.0)], |x, mean, sd| true),
    Builtin {
        meaning: Meaning::Strict(|e, args| match (&args.formals[..], PNORM.meaning) {
            ([Some(q), None, None, None, None], _) => {
                e.numbers(q).and_then(|q| recycled(e, standard_pnorm(), &[q], &[]))
            }
            (_, Meaning::Strict(general)) => general(e, args),
            _ => unreachable!("distributions are strict"),
        }),
        ..PNORM
    },
    tail!("qnorm", "p", c"Rf_qnorm5", ["mean": Default(0.0), "sd": Default(1.0)], |p, mean, sd; log| true),
    density!("dlnorm", c"Rf_dlnorm", ["meanlog": Default(0.0), "sdlog": Default(1.0)], |x, mean, sd| true),
    tail!("plnorm", "q", c"Rf_plnorm", ["meanlog": Default(0.0), "sdlog": Default(1.0)], |q, mean, sd; log| true),
    tail!("qlnorm", "p", c"Rf_qlnorm", ["meanlog": Default(0.0), "sdlog": Default(1.0)], |p, mean, sd; log| true),
    density!("dunif", c"Rf_dunif", ["min": Default(0.0), "max": Default(1.0)], |x, min, max| true),
    tail!("punif", "q", c"Rf_punif", ["min": Default(0.0), "max": Default(1.0)], |q, min, max; log| true),
    tail!("qunif", "p", c"Rf_qunif", ["min": Default(0.0), "max": Default(1.0)], |p, min, max; log| true),
    density!("dexp", c"Rf_dexp", ["rate": Rate], |x, scale| true),
    tail!("pexp", "q", c"Rf_pexp", ["rate": Rate], |q, scale; log| true),
    tail!("qexp", "p", c"Rf_qexp", ["rate": Rate], |p, scale; log| true),
    density!("dlogis", c"Rf_dlogis", ["location": Default(0.0), "scale": Default(1.0)], |x, at, scale| true),
    tail!("plogis", "q", c"Rf_plogis", ["location": Default(0.0), "scale": Default(1.0)], |q, at, scale; log| true),
    tail!("qlogis", "p", c"Rf_qlogis", ["location": Default(0.0), "scale": Default(1.0)], |p, at, scale; log| true),
    density!("dcauchy", c"Rf_dcauchy", ["location": Default(0.0), "scale": Default(1.0)], |x, at, scale| true),
    tail!("pcauchy", "q", c"Rf_pcauchy", ["location": Default(0.0), "scale": Default(1.0)], |q, at, scale; log| true),
    tail!("qcauchy", "p", c"Rf_qcauchy", ["location": Default(0.0), "scale": Default(1.0)], |p, at, scale; log| true),
    density!("dweibull", c"Rf_dweibull", ["shape": Required, "scale": Default(1.0)], |x, shape, scale| true),
    tail!("pweibull", "q", c"Rf_pweibull", ["shape": Required, "scale": Default(1.0)], |q, shape, scale; log| true),
    tail!("qweibull", "p", c"Rf_qweibull", ["shape": Required, "scale": Default(1.0)], |p, shape, scale; log| true),
    density!("dt", c"Rf_dt", ["df": Required, "!ncp": Required], |x, df| is_moderate(df)),
    tail!("pt", "q", c"Rf_pt", ["df": Required, "!ncp": Required], |q, df; log| is_usual(df) && (log == 0 || q.abs() < 30.0)),
    tail!("qt", "p", c"Rf_qt", ["df": Required, "!ncp": Required], |p, df; log| df >= 1.0 && is_usual(df) && is_inner(p, log)),
    density!("dgamma", c"Rf_dgamma", ["shape": Required, "rate": Rate, "scale": Scale], |x, shape, scale| is_moderate(shape)),
    tail!("pgamma", "q", c"Rf_pgamma", ["shape": Required, "rate": Rate, "scale": Scale], |q, shape, scale; log| is_usual(shape)),
    tail!("qgamma", "p", c"Rf_qgamma", ["shape": Required, "rate": Rate, "scale": Scale], |p, shape, scale; log| {
        is_usual(shape) && is_inner(p, log)
    }),
    density!("dchisq", c"Rf_dchisq", ["df": Required, "!ncp": Required], |x, df| is_moderate(df)),
    tail!("pchisq", "q", c"Rf_pchisq", ["df": Required, "!ncp": Required], |q, df; log| is_usual(df)),
    tail!("qchisq", "p", c"Rf_qchisq", ["df": Required, "!ncp": Required], |p, df; log| is_usual(df) && is_inner(p, log)),
    density!("dbeta", c"Rf_dbeta", ["shape1": Required, "shape2": Required, "!ncp": Required], |x, a, b| {
        is_moderate(a) && is_moderate(b)
    }),
    tail!("pbeta", "q", c"Rf_pbeta", ["shape1": Required, "shape2": Required, "!ncp": Required], |q, a, b; log| {
        log == 0 && is_usual(a) && is_usual(b)
    }),
    tail!("qbeta", "p", c"Rf_qbeta", ["shape1": Required, "shape2": Required, "!ncp": Required], |p, a, b; log| {
        is_inner(p, log) && is_tame(a) && is_tame(b)
    }),
    density!("df", c"Rf_df", ["df1": Required, "df2": Required, "!ncp": Required], |x, a, b| is_moderate(a) && is_moderate(b)),
    tail!("pf", "q", c"Rf_pf", ["df1": Required, "df2": Required, "!ncp": Required], |q, a, b; log| {
        log == 0 && is_usual(a) && is_usual(b)
    }),
    tail!("qf", "p", c"Rf_qf", ["df1": Required, "df2": Required, "!ncp": Required], |p, a, b; log| {
        is_inner(p, log) && is_tame(a / 2.0) && is_tame(b / 2.0)
    }),
    density!("dbinom", c"Rf_dbinom", ["size": Required, "prob": Required], |x, size, prob| is_count(x) && is_count(size)),
    tail!("pbinom", "q", c"Rf_pbinom", ["size": Required, "prob": Required], |q, size, prob; log| {
        log == 0 && is_count(size) && is_usual(size)
    }),
    density!("dpois", c"Rf_dpois", ["lambda": Required], |x, lambda| is_count(x)),
    tail!("ppois", "q", c"Rf_ppois", ["lambda": Required], |q, lambda; log| q < 1e6),
    density!("dgeom", c"Rf_dgeom", ["prob": Required], |x, prob| is_count(x)),
    tail!("pgeom", "q", c"Rf_pgeom", ["prob": Required], |q, prob; log| true),
    tail!("qgeom", "p", c"Rf_qgeom", ["prob": Required], |p, prob; log| true),
    density!("dnbinom", c"Rf_dnbinom", ["size": Required, "prob": Required, "!mu": Required], |x, size, prob| {
        is_count(x) && is_moderate(size)
    }),
    tail!("pnbinom", "q", c"Rf_pnbinom", ["size": Required, "prob": Required, "!mu": Required], |q, size, prob; log| {
        log == 0 && q < 1e6 && is_usual(size)
    }),
    density!("dhyper", c"Rf_dhyper", ["m": Required, "n": Required, "k": Required], |x, m, n, k| is_count(x)),
    tail!("phyper", "q", c"Rf_phyper", ["m": Required, "n": Required, "k": Required], |q, m, n, k; log| m + n <= 1e6),
];

/// A shape or a number of degrees of freedom for which series and continued fractions converge.
fn is_usual(shape: f64) -> bool {
    (1e-2..=1e6).contains(&shape)
}

/// A shape for which the search for a beta quantile reaches full precision.
fn is_tame(shape: f64) -> bool {
    (0.5..=1e4).contains(&shape)
}

fn is_inner(probability: f64, log: i64) -> bool {
    log == 0 && (1e-12..=1.0 - 1e-12).contains(&probability)
}

/// R passes a flag on as an integer, so 0.5 is not true here as it is in a condition.
fn flag(e: &mut Emitter, value: &Value) -> Outcome<Operand> {
    const REASON: &str = "a flag is neither TRUE nor FALSE";
    let number = e.number(value)?;
    let flag = e.whole(number, REASON)?;
    e.require_within(flag, Range::new(0, 1), REASON)?;
    Ok(flag)
}

fn evaluate(e: &mut Emitter, args: &Arguments, formals: &[(&str, Formal)], routine: Routine) -> Outcome<Value> {
    let (mut reals, mut flags) = (Vec::new(), Vec::new());
    for (at, &(name, how)) in formals.iter().enumerate() {
        let one = Scalar::number(1.0).into();
        let value = match (how, args.get(at)) {
            _ if name.starts_with(REFUSED) => continue,
            (Flag(default), value) => {
                flags.push(value.map_or(Ok(Operand::Int(default.into())), |value| flag(e, value))?);
                continue;
            }
            (Scale, None) => continue,
            (Scale, Some(_)) if args.get(at - 1).is_some() => return unsupported("both a rate and a scale are given"),
            (Scale, Some(scale)) => {
                reals.pop();
                scale.clone()
            }
            (Rate, None) => one,
            (Rate, Some(rate)) => apply(e, "/", &[&one, rate])?,
            (Default(default), None) => Scalar::number(default).into(),
            (Required | Default(_), _) => args.required(at)?.clone(),
        };
        reals.push(e.numbers(&value)?);
    }
    recycled(e, routine, &reals, &flags)
}
