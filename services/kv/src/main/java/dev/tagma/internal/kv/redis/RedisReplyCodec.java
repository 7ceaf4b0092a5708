package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.KvStep;
import java.util.List;

/**
 * Encodes and decodes the result of a {@link RedisRequest}, which is one reply for each command. A
 * request that is refused for its keys has a single {@code NOPERM} error instead.
 *
 * <p>The result has no version byte: the request's version decides its format.
 */
public final class RedisReplyCodec {
  private static final int MAX_TEXT_BYTES = 1 << 10;
  private static final String REFUSAL_PREFIX = "NOPERM ";

  private RedisReplyCodec() {}

  public static List<RedisReply> read(Decoder in) {
    return in.list(RedisRequest.MAX_WORDS, RedisReplyCodec::readReply);
  }

  /** Returns whether a decoded result says that the whole request was refused, and did not run. */
  public static boolean isRefusal(List<RedisReply> replies) {
    return replies.size() == 1
        && replies.get(0) instanceof RedisReply.Failure failure
        && failure.text().startsWith(REFUSAL_PREFIX);
  }

  static Bytes encodeRefusal(String reason) {
    Encoder out = new Encoder().number(1);
    write(new RedisReply.Failure(REFUSAL_PREFIX + reason), out);
    return out.toBytes();
  }

  static void write(RedisReply reply, Encoder out) {
    if (reply instanceof RedisReply.Status status) {
      out.tag('s').text(status.text());
    } else if (reply instanceof RedisReply.Failure failure) {
      out.tag('e').text(failure.text());
    } else if (reply instanceof RedisReply.Int number) {
      out.tag('i').fixed64(number.value());
    } else if (reply instanceof RedisReply.Bulk bulk) {
      out.tag('b').bytes(bulk.value());
    } else if (reply instanceof RedisReply.Nil) {
      out.tag('n');
    } else if (reply instanceof RedisReply.Array array) {
      out.tag('a').number(array.items().size());
      array.items().forEach(item -> write(item, out));
    } else {
      RedisReply.Page page = (RedisReply.Page) reply;
      out.tag('p').fixed64(page.count()).bytes(page.keys()).flag(page.next().isPresent());
      page.next().ifPresent(out::bytes);
    }
    checkSize(out.size());
  }

  /** Fails the whole request if its replies so far are already too large to be returned. */
  static void checkSize(long bytes) {
    if (bytes > Limits.PAYLOAD_BYTES) {
      throw new IllegalArgumentException("the reply is over the limit of " + Limits.PAYLOAD_BYTES
          + " bytes; ask for less at once");
    }
  }

  private static RedisReply readReply(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case 's' -> new RedisReply.Status(in.text(MAX_TEXT_BYTES));
      case 'e' -> new RedisReply.Failure(in.text(MAX_TEXT_BYTES));
      case 'i' -> new RedisReply.Int(in.fixed64());
      case 'a' ->
        new RedisReply.Array(in.list(RedisRequest.MAX_WORDS, each -> readValue(each.tag(), each)));
      case 'p' ->
        new RedisReply.Page(
            in.fixed64(),
            in.bytes(Limits.PAYLOAD_BYTES),
            in.optional(next -> next.bytes(Limits.KEY_BYTES)));
      default -> readValue(tag, in);
    };
  }

  private static RedisReply readValue(int tag, Decoder in) {
    return switch (tag) {
      case 'b' -> new RedisReply.Bulk(in.bytes(KvStep.MAX_VALUE_BYTES));
      case 'n' -> RedisReply.NIL;
      default -> throw Decoder.unknownTag("Redis reply", tag);
    };
  }
}
