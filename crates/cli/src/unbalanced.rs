//! The flags that penalise the marginals in place of imposing them.

use std::num::ParseFloatError;

use sinkbridge::sinkhorn::Penalty;

#[derive(clap::Args)]
#[group(id = "penalties")]
pub(crate) struct Flags {
    /// Let the plan depart from the weights, at this penalty in units of cost, or one for each side; inf keeps a side exact
    #[arg(long, value_name = "RHO[,RHO]", value_parser = parse)]
    unbalanced: Option<Penalty>,
    /// The same, in units of the median cost
    #[arg(long, value_name = "RHO[,RHO]", value_parser = parse, conflicts_with = "unbalanced")]
    unbalanced_relative: Option<Penalty>,
}

impl Flags {
    pub(crate) fn penalty(&self) -> Option<Penalty> {
        self.unbalanced
            .or(self.unbalanced_relative.map(|penalty| Penalty { relative: true, ..penalty }))
    }
}

fn parse(text: &str) -> Result<Penalty, ParseFloatError> {
    let (source, target) = text.split_once(',').unwrap_or((text, text));
    Ok(Penalty { source: source.trim().parse()?, target: target.trim().parse()?, relative: false })
}
