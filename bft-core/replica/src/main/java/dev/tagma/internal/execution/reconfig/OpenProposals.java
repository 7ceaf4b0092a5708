package dev.tagma.internal.execution.reconfig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.StateDamageException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/** The open proposals in the replicated state: an index, and one entry for each proposal. */
final class OpenProposals {
  private static final Bytes INDEX = Keyspace.SYSTEM.key("proposals");

  /** What the index holds of a proposal, so that most commands need not read the others. */
  private record Entry(Digest id, ClientId proposer, long lapsesAt) implements Encodable {
    static Entry read(Decoder in) {
      return new Entry(Digest.read(in), ClientId.read(in), in.number());
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(id).value(proposer).number(lapsesAt);
    }
  }

  /** The most entries that the index can hold, so that it fits into one value of the state. */
  private static final int MAX_ENTRIES = 32_768;

  private final LayeredState state;

  OpenProposals(LayeredState state) {
    this.state = state;
  }

  /** Returns the ids of all proposals, the oldest first. */
  List<Digest> ids() {
    return index().stream().map(Entry::id).toList();
  }

  Optional<Proposal> find(Digest id) {
    return Optional.ofNullable(state.get(key(id)))
        .map(stored -> StateDamageException.decode("a proposal", stored, Proposal::read));
  }

  List<Proposal> madeBy(ClientId proposer) {
    return index().stream()
        .filter(entry -> entry.proposer.equals(proposer))
        .flatMap(entry -> find(entry.id).stream())
        .toList();
  }

  void add(Proposal proposal) {
    List<Entry> index = new ArrayList<>(index());
    ConfigException.require(index.size() < MAX_ENTRIES, "the cluster has too many open proposals");
    index.add(new Entry(proposal.id(), proposal.proposer(), proposal.lapsesAt()));
    state.put(INDEX, new Encoder().list(index).toBytes());
    update(proposal);
  }

  /** Stores the answers to a proposal that is already open. */
  void update(Proposal proposal) {
    state.put(key(proposal.id()), Bytes.of(proposal.encode()));
  }

  void remove(Digest id) {
    removeIf(entry -> entry.id.equals(id));
  }

  void removeLapsed(long time) {
    removeIf(entry -> entry.lapsesAt <= time);
  }

  void removeAll() {
    removeIf(entry -> true);
  }

  private void removeIf(Predicate<Entry> isRemoved) {
    List<Entry> index = index();
    List<Entry> kept = index.stream().filter(isRemoved.negate()).toList();
    if (kept.size() < index.size()) {
      index.stream().filter(isRemoved).forEach(entry -> state.delete(key(entry.id)));
      state.set(
          INDEX,
          kept.isEmpty()
              ? Optional.empty()
              : Optional.of(new Encoder().list(kept).toBytes()));
    }
  }

  private List<Entry> index() {
    Bytes stored = state.get(INDEX);
    return stored == null
        ? List.of()
        : StateDamageException.decode(
            "its proposals", stored, in -> in.list(MAX_ENTRIES, Entry::read));
  }

  private static Bytes key(Digest id) {
    return Keyspace.SYSTEM.key("proposal/" + id);
  }
}
