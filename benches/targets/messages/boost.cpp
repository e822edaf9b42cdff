// The Boost.MPI peer. The benchmark loads it, so that its routes interleave with the others.

#include <boost/mpi.hpp>
#include <boost/serialization/vector.hpp>

#include <cstdint>
#include <vector>

namespace mpi = boost::mpi;

struct Header {
    std::int32_t x, y;

    template <class Archive> void serialize(Archive &archive, unsigned) { archive & x & y; }
};

struct Tile {
    Header header;
    std::vector<float> data;

    template <class Archive> void serialize(Archive &archive, unsigned) { archive & header & data; }
};

// Every optimisation that Boost.MPI's manual offers for such types.
BOOST_IS_MPI_DATATYPE(Header)
BOOST_IS_BITWISE_SERIALIZABLE(Header)
BOOST_CLASS_IMPLEMENTATION(Header, object_serializable)
BOOST_CLASS_TRACKING(Header, track_never)
BOOST_CLASS_IMPLEMENTATION(Tile, object_serializable)
BOOST_CLASS_TRACKING(Tile, track_never)

struct Peer {
    mpi::communicator world;
    int other = 1 - world.rank();
    Tile tile;
    mpi::packed_oarchive::buffer_type buffer;
};

extern "C" {

Peer *peer_new() { return new Peer; }

void peer_delete(Peer *peer) { delete peer; }

void peer_set(Peer *peer, Header header, const float *data, std::size_t len) {
    peer->tile.header = header;
    peer->tile.data.assign(data, data + len);
}

bool peer_holds(const Peer *peer, Header header, const float *data, std::size_t len) {
    const Tile &tile = peer->tile;
    return tile.header.x == header.x && tile.header.y == header.y &&
           std::equal(tile.data.begin(), tile.data.end(), data, data + len);
}

// The usual calls, which make a new archive buffer for each message.
void peer_send(Peer *peer) { peer->world.send(peer->other, 0, peer->tile); }

void peer_receive(Peer *peer) { peer->world.recv(peer->other, 0, peer->tile); }

// The same message through a buffer that is kept.
void peer_send_reusing(Peer *peer) {
    peer->buffer.clear();
    mpi::packed_oarchive archive(peer->world, peer->buffer);
    archive << peer->tile;
    peer->world.send(peer->other, 0, archive);
}

void peer_receive_reusing(Peer *peer) {
    mpi::packed_iarchive archive(peer->world, peer->buffer);
    peer->world.recv(peer->other, 0, archive);
    archive >> peer->tile;
}
}
