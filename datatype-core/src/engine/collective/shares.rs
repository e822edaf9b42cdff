//! All-to-all of views in equal shares, which is how an array is transposed across ranks.

use mpi::Rank;

use super::agreement::{Extremes, Terms};
use super::turn::Collective;
use crate::base::error::{ArgumentKind, Result};
use crate::engine::ffi::Flow;
use crate::engine::transfer::{BadShare, Incoming, Outgoing, Route, Views, ViewsMut};
use crate::runtime::ffi::Quirk;
use crate::types::layout::{Census, Scalar};

/// From this size a rank's own share bypasses MPI. That takes `MPI_Alltoallv`, which lacks the
/// algorithms that `MPI_Alltoall` has for small shares.
const OWN_SHARE_BYTES: usize = 32 << 10;

impl Collective<'_> {
    /// `sides` is an error if this rank's arguments are bad.
    pub(crate) fn all_to_all_views(&self, sides: Result<(Views<'_>, ViewsMut<'_>)>) -> Result<()> {
        let (own, ranks) = (self.rank() as usize, self.size());
        let share = sides.as_ref().map_or(0, |(from, _)| from.wire_bytes() / ranks);
        let is_large = share >= OWN_SHARE_BYTES;
        let terms = Terms { call: "all_to_all_view", fingerprint: 0, root: 0, len: share };
        let sides = sides.and_then(|(from, to)| self.prepare(from, to, is_large));
        let censuses = sides.as_ref().map_or(Extremes::NONE, |(from, to, _)| {
            let typed = [from.views(), to.views()].into_iter().filter_map(census_unless_bytes);
            typed.fold(Extremes::NONE, Extremes::with)
        });
        let ((mut from, mut to, is_alike), censuses) =
            self.agree_on_sizes::<(), _>(terms, sides, censuses)?;
        if censuses.smallest < censuses.largest {
            return Err(ArgumentKind::Type.error(format!(
                "`all_to_all_view` was called off: its sides hold different kinds of numbers, on \
                 this rank or another; here `{}` goes into `{}`; select the same types on all",
                from.views().name(),
                to.views().name()
            )));
        }
        if share == 0 {
            return Ok(());
        }
        // A rank's own share goes straight into the buffer that it will be unpacked from.
        let bypasses = is_large && is_alike && (from.staged().is_some() || to.buffer().is_some());
        if let Some((views, wire)) = from.staged() {
            let skipped =
                if bypasses && to.buffer().is_some() { own..own + 1 } else { ranks..ranks };
            views.pack(0..skipped.start, ranks, wire);
            views.pack(skipped.end..ranks, ranks, &mut wire[skipped.end * share..]);
        }
        let (sent, received) =
            (from.region(self.permit(), ranks)?, to.region(self.permit(), ranks)?);
        match is_large {
            true => self.swap_shares(&sent, received, !bypasses),
            false => self.move_equal(Flow::AllToAll, &sent, received),
        }?;
        drop(sent);
        let delivered = if let Some(wire) = to.buffer() {
            if bypasses {
                from.views().pack(own..own + 1, ranks, &mut wire[own * share..]);
            }
            // SAFETY: MPI has filled every share, but one that was packed from the same members.
            unsafe { to.deliver_shares(ranks) }
        } else if let Some((_, wire)) = from.staged().filter(|_| bypasses) {
            // SAFETY: the share was packed above, from the same members.
            unsafe { to.deliver_share(own, ranks, &wire[own * share..]) }
        } else {
            Ok(())
        };
        delivered.map_err(|BadShare { share, fault }| {
            fault.blame(to.views().name(), share.unwrap_or(own) as Rank, None)
        })
    }

    /// Also tells whether both sides have the same members: only MPI may turn the padding of one
    /// type into the data of another.
    fn prepare<'a, 'b>(
        &self,
        mut from: Views<'a>,
        mut to: ViewsMut<'b>,
        is_large: bool,
    ) -> Result<(Outgoing<'a>, Incoming<'b>, bool)> {
        from.refuse_opaque("measured, as `all_to_all_view` must")?;
        let [sent, received] = [self.share_bytes(&from)?, self.share_bytes(&to)?];
        let is_alike = from.list()[0].element().has_members_of(to.list()[0].element());
        if !is_large && Quirk::MixesUpAllToAllDatatypes.applies() {
            from.route = Route::Packed;
            to.set_route(Route::Packed);
        }
        // Shares are sent as contiguous memory.
        if to.mixes_numbers() && Quirk::NeedsWholeNumbers.applies() {
            to.set_route(Route::Packed);
        }
        let to = Incoming::new(to)?;
        if sent != received {
            return Err(ArgumentKind::Length.error(format!(
                "`{}` sends {sent} bytes to each rank, but `{}` receives {received} from each; select \
                 the same number and type of elements on both sides",
                from.name(),
                to.views().name(),
            )));
        }
        Ok((Outgoing::unpacked(from)?, to, is_alike))
    }

    fn share_bytes(&self, views: &Views<'_>) -> Result<usize> {
        let ranks = self.size();
        Err(ArgumentKind::Indivisible.error(match views.list() {
            [view] if view.tiles() % ranks == 0 => return Ok(views.wire_bytes() / ranks),
            [view] => format!(
                "`{}` has a count of {}, which cannot be divided among {ranks} ranks; all-to-all \
                 needs a tiled view, as `selection.tiled({ranks}, stride)` gives",
                view.name(),
                view.tiles()
            ),
            _ => format!("the joined view `{}` cannot be divided among ranks; all-to-all needs one tiled view", views.name()),
        }))
    }
}

/// The numbers in a single view, as a size for the agreement. Plain bytes go with any.
fn census_unless_bytes(views: &Views<'_>) -> Option<usize> {
    let view = views.list()[0];
    let element = view.element();
    let census = Census::of_fields(element.members()).times(view.len());
    (element.uniform() != Some(Scalar::U8)).then_some(census.0 as usize >> 1)
}
