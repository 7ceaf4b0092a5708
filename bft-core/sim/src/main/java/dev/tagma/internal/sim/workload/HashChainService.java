package dev.tagma.internal.sim.workload;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.sim.engine.ViolationError;
import java.util.Iterator;
import java.util.Map;
import java.util.function.Consumer;

/**
 * A service that keeps a hash chain of its commands. Every result is the head of the chain, so it
 * shows how many commands have run, and in which order. The hash also covers the agreed time, a
 * random number and a scan, so a replica that gets any of them wrong returns a different result.
 */
public final class HashChainService implements Service {
  private static final Bytes HEAD = Bytes.utf8("head");
  private static final Bytes ITEMS = Bytes.utf8("item/");
  private static final int ITEM_KEYS = 90;

  /**
   * The head of the hash chain, which identifies one place in the order of commands.
   *
   * @param count how many commands have succeeded
   * @param chain a hash of all those commands and of what they read
   */
  public record Head(long count, Digest chain) implements Encodable {
    public static final Head START = new Head(0, Digest.of(Bytes.EMPTY));

    /**
     * Encodes this head as a result. Every eighth result is padded, so that it is large enough for
     * replies to carry its hash in place of its bytes.
     */
    Bytes toResult() {
      return new Encoder()
          .value(this)
          .raw(new byte[count % 8 == 7 ? EncodedResults.SMALL_BYTES : 0])
          .toBytes();
    }

    /**
     * Decodes a result, and fails the run unless its bytes are exactly what this service returns
     * for that head.
     */
    public static Head ofResult(Bytes result) {
      Head head = read(new Decoder(result.toByteArray()));
      ViolationError.check(
          head.toResult().equals(result),
          ViolationError.Property.KEEP,
          () -> "a result is not the service's");
      return head;
    }

    static Head read(Decoder in) {
      return new Head(in.number(), Digest.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(count).value(chain);
    }
  }

  /**
   * A command of this service.
   *
   * @param id identifies the command within a run
   * @param fails whether the command throws after it has written, which tests that its writes are
   *     undone
   * @param value the bytes to store under a random key
   */
  public record Command(long id, boolean fails, Bytes value) implements Encodable {
    public static Command read(Decoder in) {
      return new Command(in.number(), in.flag(), in.bytes(Limits.PAYLOAD_BYTES));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(id).flag(fails).bytes(value);
    }
  }

  /** One successful execution of a command, with the heads of the chain before and after it. */
  public record Step(Head before, Command command, Head after) {}

  private final Consumer<Step> stepListener;

  public HashChainService(Consumer<Step> stepListener) {
    this.stepListener = stepListener;
  }

  @Override
  public Bytes execute(Bytes encoded, Transaction tx) {
    Command command = Decoder.decode(encoded, Command::read);
    Head old = head(tx);
    Bytes item = ITEMS.concat(Bytes.utf8(Integer.toString(tx.random().nextInt(ITEM_KEYS))));
    Encoder hashInput =
        new Encoder().value(old).raw(encoded).number(tx.time().toEpochMilli()).raw(item);
    Iterator<Map.Entry<Bytes, Bytes>> later = tx.scan(ITEMS, item).iterator();
    if (later.hasNext()) {
      Map.Entry<Bytes, Bytes> next = later.next();
      hashInput.raw(next.getKey()).raw(next.getValue());
      if (tx.random().nextInt(3) == 0) {
        tx.delete(next.getKey());
      }
    }
    Head head = new Head(old.count() + 1, Digest.of(hashInput));

    tx.put(item, command.value());
    tx.put(HEAD, Bytes.of(head.encode()));
    if (command.fails()) {
      throw new IllegalStateException("as the command asked");
    }
    stepListener.accept(new Step(old, command, head));
    return head.toResult();
  }

  /**
   * Returns the head of the chain. A query that is not empty also reads the agreed time, which
   * forces it to be ordered instead of being answered as a one-round read.
   */
  @Override
  public Bytes query(Bytes query, State state) {
    if (!query.isEmpty()) {
      requireNonNull(state.time());
    }
    return head(state).toResult();
  }

  private static Head head(State state) {
    return state.get(HEAD).map(stored -> Decoder.decode(stored, Head::read)).orElse(Head.START);
  }
}
