package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.List;

/** A command or a query of the key-value service. Its first byte is the version of its format. */
public sealed interface KvRequest extends Encodable {
  int VERSION = 1;
  int STEPS = 1;
  int SCAN = 2;

  /** Marks Redis commands, which the package {@code redis} reads. */
  int REDIS = 3;

  /** The most steps in a batch, and the most entries that one scan looks at. */
  int MAX_ITEMS = 10_000;

  static KvRequest read(Decoder in) {
    MalformedException.require(
        in.tag() == VERSION, "this is not a key-value request of a known version");
    int tag = in.tag();
    return switch (tag) {
      case STEPS -> new Steps(in.list(MAX_ITEMS, Step::read));
      case SCAN -> new Scan(in.bytes(Step.KEY_BYTES), in.bytes(Step.KEY_BYTES), pageLimit(in));
      default -> throw Decoder.unknown("key-value request", tag);
    };
  }

  private static int pageLimit(Decoder in) {
    int limit = in.upTo(MAX_ITEMS);
    MalformedException.require(limit > 0, "a page has no room");
    return limit;
  }

  /** Steps that take effect together. */
  record Steps(List<Step> steps) implements KvRequest {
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

  /** Asks for a page of the keys with a prefix. */
  record Scan(Bytes prefix, Bytes from, int limit) implements KvRequest {
    public Scan {
      Step.checkSize("a prefix", prefix, Step.KEY_BYTES);
      Step.checkSize("a key", from, Step.KEY_BYTES);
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
