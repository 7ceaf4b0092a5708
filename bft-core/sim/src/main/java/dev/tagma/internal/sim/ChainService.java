package dev.tagma.internal.sim;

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
import dev.tagma.internal.message.Results;
import java.util.Iterator;
import java.util.Map;
import java.util.function.Consumer;

/**
 * A service whose every result shows its place in the order: how many commands have run, and a hash
 * of them all. The hash also takes in the time, a random number and a scan, so a replica that gets
 * any of those wrong gives itself away.
 */
final class ChainService implements Service {
  private static final Bytes HEAD = Bytes.utf8("head");
  private static final Bytes ITEMS = Bytes.utf8("item/");
  private static final int ITEM_KEYS = 90;

  /** A place in the order. */
  record Head(long count, Digest chain) implements Encodable {
    static final Head START = new Head(0, Digest.of(Bytes.EMPTY));

    /** Some are padded, so that they travel as hashes. */
    Bytes toResult() {
      return new Encoder()
          .value(this)
          .raw(new byte[count % 8 == 7 ? Results.SMALL_BYTES : 0])
          .toBytes();
    }

    static Head ofResult(Bytes result) {
      Head head = read(new Decoder(result.toByteArray()));
      Violation.check(
          head.toResult().equals(result),
          Violation.Property.KEEP,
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

  /** A command. One that fails writes first, and then throws. */
  record Command(long id, boolean fails, Bytes value) implements Encodable {
    static Command read(Decoder in) {
      return new Command(in.number(), in.flag(), in.bytes(Limits.PAYLOAD_BYTES));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(id).flag(fails).bytes(value);
    }
  }

  /** A command, the place that it found and the place that it made. */
  record Step(Head before, Command command, Head after) {}

  private final Consumer<Step> executions;

  ChainService(Consumer<Step> executions) {
    this.executions = executions;
  }

  @Override
  public Bytes execute(Bytes encoded, Transaction tx) {
    Command command = Decoder.decode(encoded, Command::read);
    Head old = head(tx);
    Bytes item = ITEMS.concat(Bytes.utf8(Integer.toString(tx.random().nextInt(ITEM_KEYS))));
    Encoder seen =
        new Encoder().value(old).raw(encoded).number(tx.time().toEpochMilli()).raw(item);
    Iterator<Map.Entry<Bytes, Bytes>> later = tx.scan(ITEMS, item).iterator();
    if (later.hasNext()) {
      Map.Entry<Bytes, Bytes> next = later.next();
      seen.raw(next.getKey()).raw(next.getValue());
      if (tx.random().nextInt(3) == 0) {
        tx.delete(next.getKey());
      }
    }
    Head head = new Head(old.count() + 1, Digest.of(seen));

    tx.put(item, command.value());
    tx.put(HEAD, Bytes.of(head.encode()));
    if (command.fails()) {
      throw new IllegalStateException("as the command asked");
    }
    executions.accept(new Step(old, command, head));
    return head.toResult();
  }

  /** Returns the head. A query that is not empty asks for the time too, and so must be ordered. */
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
