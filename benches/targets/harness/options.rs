//! The command line.

const USAGE: &str = "usage: make bench ARGS='[--scale N] [GROUP[/TEXT]]...', or ARGS=--report";

#[derive(Clone)]
pub struct Options {
    pub scale: usize,
    /// Write the stored results into docs/, and measure nothing.
    pub report: bool,
    /// A group, and text that the name of a case must contain.
    filters: Vec<(String, String)>,
}

impl Options {
    pub fn parse(groups: &[&str]) -> Result<Self, String> {
        let mut options = Self { scale: 1, report: false, filters: Vec::new() };
        let mut arguments = std::env::args().skip(1);
        while let Some(argument) = arguments.next() {
            let (group, case) = argument.split_once('/').unwrap_or((&argument, ""));
            match group {
                // Cargo adds this.
                "--bench" => {}
                "--report" => options.report = true,
                "--scale" => {
                    let scale = arguments.next().and_then(|scale| scale.parse().ok());
                    options.scale = scale
                        .filter(|&scale| scale > 0)
                        .ok_or(format!("--scale needs a positive whole number\n{USAGE}"))?;
                }
                _ if groups.contains(&group) => options.filters.push((group.into(), case.into())),
                _ => {
                    let groups = groups.join(", ");
                    return Err(format!("'{group}' is not one of the groups {groups}\n{USAGE}"));
                }
            }
        }
        Ok(options)
    }

    pub fn selects_everything(&self) -> bool {
        self.filters.is_empty()
    }

    pub fn selects_group(&self, group: &str) -> bool {
        self.selects_everything() || self.filters.iter().any(|(name, _)| name == group)
    }

    pub fn selects_whole_group(&self, group: &str) -> bool {
        self.selects_case(group, "")
    }

    pub fn selects_case(&self, group: &str, case: &str) -> bool {
        self.selects_everything()
            || self.filters.iter().any(|(name, part)| name == group && case.contains(part))
    }
}
