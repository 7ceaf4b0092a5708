package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.util.Halt;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.Function;

/** The stored state has failed a check. Unlike the log, it can be thrown away and fetched again. */
public final class StateDamage extends Halt {
  private final transient Optional<List<Bytes>> keys;

  /** Makes one after which nothing in the store can be trusted. */
  public StateDamage(String evidence) {
    this(evidence, Optional.empty());
  }

  /** Makes one that a transfer mends, once these keys have been deleted. */
  public StateDamage(String evidence, Collection<Bytes> keys) {
    this(evidence, Optional.of(List.copyOf(keys)));
  }

  private StateDamage(String evidence, Optional<List<Bytes>> keys) {
    super("the stored state is damaged: " + evidence);
    this.keys = keys;
  }

  /** Returns the damage of entries that were changed, planted or deleted under a sound tree. */
  static StateDamage ofEntries(List<Bytes> keys) {
    return new StateDamage(
        "its Merkle tree disagrees with %s of its entries, such as '%s'"
            .formatted(keys.size(), keys.get(0)),
        keys);
  }

  /** Reads a value that only the platform writes, so that nothing but damage makes it malformed. */
  public static <T> T decode(String what, Bytes stored, Function<Decoder, T> reader) {
    try {
      return Decoder.decode(stored, reader);
    } catch (MalformedException e) {
      throw new StateDamage(what + " is malformed: " + e.getMessage());
    }
  }

  /** Returns how many entries were wrong, if that is known. */
  public OptionalInt wrongEntries() {
    int count = keys.map(List::size).orElse(0);
    return count == 0 ? OptionalInt.empty() : OptionalInt.of(count);
  }

  /** Returns the keys to delete, unless the whole store must be given up. */
  public Optional<List<Bytes>> keys() {
    return keys;
  }
}
