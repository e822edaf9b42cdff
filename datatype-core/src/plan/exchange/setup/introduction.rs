//! What two neighbours need to know of each other to join their links.

use std::collections::BTreeMap;

use mpi::{Rank, Tag};

use crate::engine::collective::Place;
use crate::plan::exchange::direction::{Direction, Directions};
use crate::plan::exchange::transport::{LINK_TAGS, LinkTags};

#[derive(Clone, Copy, Default)]
pub(super) struct Introduction {
    /// The first of the tags by which this rank receives.
    pub(super) first_tag: Tag,
    pub(super) takes_rings: bool,
    pub(super) offers: Directions<Offer>,
}

/// What one end has decided for the links in one direction.
#[derive(Clone, Copy, Default)]
pub(super) struct Offer {
    /// The ring that it would send by.
    pub(crate) ring: Option<RingOffer>,
    /// How many messages it receives for each receipt that it sends, if it sends those.
    pub(crate) receipt_period: Option<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct RingOffer {
    pub(crate) place: Place,
    pub(crate) slots: usize,
}

pub(super) type Introductions = BTreeMap<Rank, Introduction>;

/// The derives cannot be used inside this crate, so these travel as tuples.
type OfferMessage = (Option<(usize, usize, usize)>, Option<u64>);
pub(super) type IntroductionMessage = (Tag, bool, OfferMessage, OfferMessage);

impl Offer {
    fn to_message(self) -> OfferMessage {
        let ring = self.ring.map(|ring| (ring.place.segment, ring.place.offset, ring.slots));
        (ring, self.receipt_period)
    }

    fn from_message((ring, receipt_period): OfferMessage) -> Self {
        let ring = ring
            .map(|(segment, offset, slots)| RingOffer { place: Place { segment, offset }, slots });
        Self { ring, receipt_period }
    }
}

impl Introduction {
    pub(super) fn to_message(self) -> IntroductionMessage {
        let Directions { forward, backward } = self.offers;
        (self.first_tag, self.takes_rings, forward.to_message(), backward.to_message())
    }

    pub(super) fn from_message(
        (first_tag, takes_rings, forward, backward): IntroductionMessage,
    ) -> Self {
        let offers = Directions {
            forward: Offer::from_message(forward),
            backward: Offer::from_message(backward),
        };
        Self { first_tag, takes_rings, offers }
    }
}

/// The tags of the link from `sender` to `receiver`.
pub(super) fn link_tags(
    direction: Direction,
    sender: &Introduction,
    receiver: &Introduction,
) -> LinkTags {
    let offset = match direction {
        Direction::Forward => 0,
        Direction::Backward => LINK_TAGS,
    };
    LinkTags::new(sender.first_tag + offset, receiver.first_tag + offset)
}
