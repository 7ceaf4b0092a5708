package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Label;
import dev.tagma.internal.blocks.Piece;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.yaml.ConfigException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** All that a server keeps. A crash undoes everything since the last {@link #sync}. */
public final class Shelf {
  static final int FORMAT = 1;

  private final Shape shape;
  private final Index index;
  private final Slots slots;
  private final Tally tally;
  private boolean tallyChanged;

  /**
   * Whose a shelf is.
   *
   * @param store the hash of the store's id and shape
   */
  public record Owner(Digest store, int server) {}

  private record Place(int slot, Label label) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.number(slot).value(label);
    }
  }

  /**
   * Opens one, or makes one if the store is empty.
   *
   * @param lossIfEmpty 0 if the server has never run. Else an empty store means that it has lost
   *     its data, and this random number names that loss
   */
  public Shelf(
      Store store, Disk.Handle fragments, Shape shape, Owner owner, long lossIfEmpty, Clock clock) {
    this.shape = shape;
    index = new Index(store);
    Bytes head = Index.Section.HEAD.key();
    Optional<Owner> recorded = index.get(head, Shelf::readOwner);
    ConfigException.require(
        recorded.orElse(owner).equals(owner),
        "its data is that of another server or store, or f, m or block-size has been changed");
    slots = new Slots(fragments, index, shape.fragmentBytes(), new Warnings(Shelf.class, clock));
    tally = index.get(Index.Section.TALLY.key(), Tally::read).orElseGet(Tally::new);
    if (recorded.isEmpty()) {
      index.put(head, out -> out.number(FORMAT).value(owner.store()).number(owner.server()));
      setLoss(lossIfEmpty);
    }
    sync();
  }

  public Reply.Condition condition() {
    return new Reply.Condition(tally.blocks, slots.used(), tally.staged(), tally.loss);
  }

  boolean isRebuilding() {
    return tally.loss != 0;
  }

  void setLoss(long loss) {
    tally.loss = loss;
    tallyChanged = true;
  }

  long stagedBy(ClientId client) {
    return tally.stagedBy(client);
  }

  Dossier dossier(BlockId block) {
    return index
        .get(Index.Section.DOSSIERS.key(block), in -> Dossier.read(in, shape))
        .orElse(Dossier.BLANK);
  }

  /** Replaces a dossier, and drops the pieces that the new one has no use for. */
  void replace(BlockId block, Dossier old, Dossier next) {
    if (next.equals(old)) {
      return;
    }
    index.put(Index.Section.DOSSIERS.key(block), next);
    tally.replace(old, next);
    tallyChanged = true;
    Set<Digest> dropped = old.versions();
    dropped.removeAll(next.versions());
    for (Digest version : dropped) {
      place(block, version).ifPresent(place -> {
        slots.release(place.slot());
        index.delete(Index.Section.PIECES.key(block, version));
      });
    }
  }

  boolean hasPiece(BlockId block, Digest version) {
    return place(block, version).isPresent();
  }

  Optional<Piece> piece(BlockId block, Digest version) {
    return place(block, version).flatMap(this::read);
  }

  /**
   * A version has only one valid piece, so one that is there is written over only if it is corrupt.
   */
  void putPiece(BlockId block, Digest version, Piece piece) {
    Optional<Place> old = place(block, version);
    if (old.flatMap(this::read).filter(piece::isSameAs).isPresent()) {
      return;
    }
    int slot = old.map(Place::slot).orElseGet(slots::allocate);
    slots.write(slot, piece.fragment());
    index.put(Index.Section.PIECES.key(block, version), new Place(slot, piece.label()));
  }

  /** Returns a page of the indices of the blocks that have dossiers, from one on. */
  List<Long> survey(BlockId from) {
    sync();
    List<Long> indices = new ArrayList<>();
    index.scan(
        Index.Section.DOSSIERS.key(from),
        found -> indices.add(found) && indices.size() < Reply.Surveyed.PAGE);
    return indices;
  }

  boolean isDirty() {
    return tallyChanged || slots.isDirty();
  }

  void sync() {
    if (tallyChanged) {
      index.put(Index.Section.TALLY.key(), tally);
      tallyChanged = false;
    }
    slots.sync();
  }

  private Optional<Place> place(BlockId block, Digest version) {
    return index.get(
        Index.Section.PIECES.key(block, version),
        in -> new Place(in.upTo(Integer.MAX_VALUE), Label.read(in, shape)));
  }

  private Optional<Piece> read(Place place) {
    return slots.read(place.slot()).map(fragment -> new Piece(place.label(), fragment));
  }

  private static Owner readOwner(Decoder in) {
    long format = in.number();
    ConfigException.require(
        format == FORMAT,
        "its data has format " + format + ", and this release reads " + FORMAT
            + "; use the release that wrote it");
    return new Owner(Digest.read(in), in.upTo(Integer.MAX_VALUE));
  }
}
