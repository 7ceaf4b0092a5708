package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.List;

/**
 * A command or a query of the key-value service. Its encoding starts with the format's version,
 * followed by a tag for the kind of request.
 */
public sealed interface KvRequest extends Encodable {
  int VERSION = 1;
  int STEPS = 1;
  int SCAN = 2;

  /**
   * The tag of a {@code RedisRequest}. It is decoded in the {@code redis} subpackage, and not by
   * this interface.
   */
  int REDIS = 3;

  /**
   * The maximum number of steps in one request, and of entries that one page of a scan examines.
   */
  int MAX_ITEMS = 10_000;

  static KvRequest read(Decoder in) {
    MalformedException.require(
        in.tag() == VERSION, "this is not a key-value request of a known version");
    int tag = in.tag();
    return switch (tag) {
      case STEPS -> new Steps(in.list(MAX_ITEMS, KvStep::read));
      case SCAN ->
        new Scan(in.bytes(KvStep.MAX_KEY_BYTES), in.bytes(KvStep.MAX_KEY_BYTES), pageLimit(in));
      default -> throw Decoder.unknownTag("key-value request", tag);
    };
  }

  private static int pageLimit(Decoder in) {
    int limit = in.upTo(MAX_ITEMS);
    MalformedException.require(limit > 0, "a page has no room");
    return limit;
  }

  /** A list of steps that take effect atomically: all of them, or none. */
  record Steps(List<KvStep> steps) implements KvRequest {
    public Steps {
      if (steps.size() > MAX_ITEMS) {
        throw new IllegalArgumentException(
            "a batch of " + steps.size() + " steps is over the limit of " + MAX_ITEMS);
      }
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(VERSION).tag(STEPS).list(steps);
    }
  }

  /**
   * A query for one page of the entries whose keys begin with {@code prefix} and are not below
   * {@code from}. The page has at most {@code limit} entries.
   */
  record Scan(Bytes prefix, Bytes from, int limit) implements KvRequest {
    public Scan {
      KvStep.checkSize("a prefix", prefix, KvStep.MAX_KEY_BYTES);
      KvStep.checkSize("a key", from, KvStep.MAX_KEY_BYTES);
      if (limit < 1 || limit > MAX_ITEMS) {
        throw new IllegalArgumentException("a page's limit must be from 1 to " + MAX_ITEMS);
      }
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(VERSION).tag(SCAN).bytes(prefix).bytes(from).number(limit);
    }
  }
}
