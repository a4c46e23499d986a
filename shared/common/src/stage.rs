//! Names the pipeline's stages.

/// A stage of the pipeline. On AWS each is a Lambda function with its own queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Loader,
    Matcher,
    Batcher,
    RelationEmbedder,
    Ingestor,
    Housekeeper,
}

impl Stage {
    pub const ALL: [Self; 6] =
        [Self::Loader, Self::Matcher, Self::Batcher, Self::RelationEmbedder, Self::Ingestor, Self::Housekeeper];

    /// Whether the stage reads a FIFO queue, and so handles one batch at a time, in order.
    pub fn is_fifo(self) -> bool {
        matches!(self, Self::Matcher | Self::Housekeeper)
    }
}
