package dev.tagma.internal.message;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.text.Text;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CodingErrorAction;
import java.util.List;
import java.util.Optional;

/**
 * A message from a replica to a client. It is not signed, because its connection authenticates it.
 */
public sealed interface ToClient extends Encodable {
  int REPLY = 1;
  int READ_ANSWERS = 2;
  int STATUS = 3;
  int KEY = 4;
  int COLLECTED = 5;

  static ToClient read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case REPLY -> Reply.read(in);
      case COLLECTED -> Collected.read(in);
      case READ_ANSWERS ->
        new ReadAnswers(in.number(), in.number(), Position.read(in), EncodedResults.read(in));
      case STATUS ->
        new Status(
            in.number(),
            Position.read(in),
            CheckpointId.read(in),
            CheckpointId.read(in),
            in.flag(),
            in.flag(),
            in.upTo(100),
            in.number(),
            in.number(),
            new UsigState(in.flag(), in.flag()),
            ClockReadings.read(in),
            in.optional(Status::readText),
            in.optional(Status::readText));
      case KEY -> new Key(in.raw(MacKey.KEY_BYTES));
      default -> throw Decoder.unknownTag("reply", tag);
    };
  }

  /**
   * A replica's results for one envelope. It is the REPLY of section 4.2 of the PBFT paper (Castro
   * and Liskov, 2002), and also Zyzzyva's SPEC-RESPONSE and LOCAL-COMMIT.
   *
   * @param position the sender's active view, with the slot in which the envelope ran and the
   *     history hash at that slot
   * @param first the number of the envelope's first operation, which identifies the envelope in its
   *     session
   * @param results the encoded {@link Result}s of the envelope's operations, from the first on. If
   *     a limit cut the list short, the remaining operations were not executed. If the list is
   *     empty, the session is not open
   */
  record Reply(
      long epoch,
      Position position,
      CommitLevel commitLevel,
      SessionId session,
      long first,
      EncodedResults results)
      implements ToClient {
    static Reply read(Decoder in) {
      return new Reply(
          in.number(),
          Position.read(in),
          CommitLevel.read(in),
          SessionId.read(in),
          in.number(),
          EncodedResults.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(REPLY).number(epoch).value(position).tag(commitLevel.tag());
      out.value(session).number(first).value(results);
    }
  }

  /**
   * The primary's reply, with the MACs of the backups' replies to the same envelope. It takes the
   * place of a {@link Reply} from each of them.
   *
   * @param reply the primary's own reply, with large results as their hash
   * @param lagMillis how long the primary has waited for more MACs since it had f+1 replies. A
   *     client that got the replies itself would measure that, to notice a slow replica
   */
  record Collected(Reply reply, List<ReplyMac> macs, long lagMillis) implements ToClient {
    static Collected read(Decoder in) {
      Reply reply = in.tagged(REPLY, Reply::read);
      // The client hashes the results once for each MAC.
      MalformedException.require(
          reply.results().bytes().size() <= EncodedResults.SMALL_BYTES,
          "a collected reply has large results");
      return new Collected(reply, in.list(Limits.REPLICAS, ReplyMac::read), in.number());
    }

    /**
     * Returns the reply that a backup's MAC must be valid for. It differs from the primary's only
     * in its commit level, and in that a witness has no results.
     */
    public Reply replyOf(ReplyMac backup, ClusterConfig cluster) {
      return new Reply(
          reply.epoch(),
          reply.position(),
          backup.commitLevel(),
          reply.session(),
          reply.first(),
          cluster.isWitness(backup.replica()) ? EncodedResults.NONE : reply.results());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(COLLECTED).value(reply).list(macs).number(lagMillis);
    }
  }

  /** A backup's MAC of its reply, with the commit level of that reply. */
  record ReplyMac(ReplicaId replica, CommitLevel commitLevel, Bytes mac) implements Encodable {
    static ReplyMac read(Decoder in) {
      return new ReplyMac(ReplicaId.read(in), CommitLevel.read(in), in.raw(MacKey.MAC_BYTES));
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(replica).tag(commitLevel.tag()).raw(mac);
    }
  }

  /**
   * The {@link MacKey} that the sender shares with this client, in answer to each
   * {@link ToReplica.Attach}. It holds until the sender restarts or the epoch ends.
   */
  record Key(Bytes secret) implements ToClient {
    @Override
    public void writeTo(Encoder out) {
      out.tag(KEY).raw(secret);
    }
  }

  /**
   * A replica's answers to a one-round read. A replica that refuses the read sends no results and a
   * dummy position.
   *
   * @param round the number that the client gave its {@link ToReplica.Read}
   * @param position the sender's active view, with the last slot that it had executed and the
   *     history hash at that slot
   * @param results the encoded {@link Result}s of the queries, from the first on. The client must
   *     ask again for any that are left out, or have them ordered
   */
  record ReadAnswers(long epoch, long round, Position position, EncodedResults results)
      implements ToClient {
    @Override
    public void writeTo(Encoder out) {
      out.tag(READ_ANSWERS).number(epoch).number(round).value(position).value(results);
    }
  }

  /**
   * A replica's own report of its progress and health.
   *
   * @param executed the latest view that the replica has entered, with the last slot that it has
   *     executed
   * @param stored the stable checkpoint that is on its disk
   * @param latest its own latest checkpoint, stable or not
   * @param active whether it has installed its view's base
   * @param fetching whether it is fetching the state by state transfer
   * @param fetchedPercent roughly how much of the state it has fetched
   * @param differedAt the last slot, since the replica started, at which its state differed from
   *     the agreed state, or 0 if there is none
   * @param rollbacks how many times it has undone executed slots since it started
   * @param alarm a description of the proof that a trusted counter has been cloned or broken, if
   *     the replica has seen such a proof
   * @param stuckOperation a description of the operation at which its execution is stuck, if it is
   *     stuck
   */
  record Status(
      long epoch,
      Position executed,
      CheckpointId stored,
      CheckpointId latest,
      boolean active,
      boolean fetching,
      int fetchedPercent,
      long differedAt,
      long rollbacks,
      UsigState usig,
      ClockReadings clock,
      Optional<String> alarm,
      Optional<String> stuckOperation)
      implements ToClient {
    /**
     * The most UTF-8 bytes of {@code alarm} and of {@code stuckOperation}. Longer text is
     * truncated.
     */
    public static final int MAX_TEXT_BYTES = 1024;

    public Status {
      alarm = alarm.map(Status::truncate);
      stuckOperation = stuckOperation.map(Status::truncate);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(STATUS).number(epoch).value(executed).value(stored).value(latest);
      out.flag(active)
          .flag(fetching)
          .number(fetchedPercent)
          .number(differedAt)
          .number(rollbacks)
          .value(usig)
          .value(clock);
      out.optional(alarm.map(Status::encodeText)).optional(stuckOperation.map(Status::encodeText));
    }

    /**
     * Returns a warning that a replica is stuck at an operation, with advice on what to do. The
     * text is meant to follow the replica's name.
     */
    public static String stuckWarning(String stuckOperation) {
      return "cannot finish " + Text.printable(stuckOperation) + "; see 'tagma admin abort --help'";
    }

    private static Encodable encodeText(String text) {
      return out -> out.text(text);
    }

    private static String readText(Decoder in) {
      return in.text(MAX_TEXT_BYTES);
    }

    /** Truncates text to {@link #MAX_TEXT_BYTES} bytes of UTF-8, without splitting a character. */
    private static String truncate(String text) {
      ByteBuffer fitted = ByteBuffer.allocate(MAX_TEXT_BYTES);
      UTF_8
          .newEncoder()
          .onMalformedInput(CodingErrorAction.REPLACE)
          .encode(CharBuffer.wrap(text), fitted, true);
      return new String(fitted.array(), 0, fitted.position(), UTF_8);
    }
  }

  /**
   * What a replica knows of its trusted counter.
   *
   * @param protects whether the counter is out of reach of whoever controls the replica
   * @param unreachable whether a call to the counter is waiting for the counter to become reachable
   *     again
   */
  record UsigState(boolean protects, boolean unreachable) implements Encodable {
    public static final UsigState NONE = new UsigState(false, false);

    @Override
    public void writeTo(Encoder out) {
      out.flag(protects).flag(unreachable);
    }
  }
}
