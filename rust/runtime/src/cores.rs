//! How many cores this process may use.

/// Each holds the cores that a batch scheduler has granted.
const SCHEDULER_VARIABLES: [&str; 6] =
    ["SLURM_CPUS_PER_TASK", "NSLOTS", "PBS_NUM_PPN", "NCPUS", "LSB_DJOB_NUMPROC", "OMP_THREAD_LIMIT"];
const CORES_UNDER_R_CHECK: usize = 2;

/// The least that affinity, cgroups, a batch scheduler and `R CMD check` allow.
pub fn available_cores() -> usize {
    // The standard library consults both the affinity mask and the cgroup quota.
    let machine = std::thread::available_parallelism().map_or(1, usize::from);
    limit(machine, |name| std::env::var(name).ok())
}

fn limit(machine: usize, variable: impl Fn(&str) -> Option<String>) -> usize {
    let granted = SCHEDULER_VARIABLES.iter().filter_map(|name| variable(name)?.trim().parse().ok());
    let checking =
        variable("_R_CHECK_LIMIT_CORES_").is_some_and(|it| !it.is_empty() && !it.eq_ignore_ascii_case("false"));
    granted.filter(|&cores| cores > 0).chain(checking.then_some(CORES_UNDER_R_CHECK)).fold(machine, usize::min)
}

#[cfg(test)]
mod tests {
    use super::limit;

    fn of_16_with(variables: &[(&str, &str)]) -> usize {
        limit(16, |name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string()))
    }

    #[test]
    fn the_tightest_limit_wins() {
        assert_eq!(of_16_with(&[]), 16);
        assert_eq!(of_16_with(&[("SLURM_CPUS_PER_TASK", "6"), ("NSLOTS", " 4 ")]), 4);
        assert_eq!(of_16_with(&[("PBS_NUM_PPN", "64")]), 16);
        assert_eq!(of_16_with(&[("_R_CHECK_LIMIT_CORES_", "TRUE")]), 2);
    }

    #[test]
    fn meaningless_values_are_ignored() {
        assert_eq!(of_16_with(&[("NSLOTS", "0"), ("NCPUS", "many"), ("_R_CHECK_LIMIT_CORES_", "FALSE")]), 16);
    }
}
