package dev.tagma.internal.kv.redis;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.Step;
import java.util.List;

/** The result of a {@link RedisRequest}: a reply for each command, in that request's version. */
public final class Replies {
  private static final int TEXT_BYTES = 1 << 10;

  private Replies() {}

  public static List<Reply> read(Decoder in) {
    return in.list(RedisRequest.MAX_WORDS, Replies::readReply);
  }

  static void write(Reply reply, Encoder out) {
    if (reply instanceof Reply.Status status) {
      out.tag('s').text(status.text());
    } else if (reply instanceof Reply.Failure failure) {
      out.tag('e').text(failure.text());
    } else if (reply instanceof Reply.Int number) {
      out.tag('i').fixed64(number.value());
    } else if (reply instanceof Reply.Bulk bulk) {
      out.tag('b').bytes(bulk.value());
    } else if (reply instanceof Reply.Nil) {
      out.tag('n');
    } else if (reply instanceof Reply.Array array) {
      out.tag('a').number(array.items().size());
      array.items().forEach(item -> write(item, out));
    } else {
      Reply.Page page = (Reply.Page) reply;
      out.tag('p').fixed64(page.count()).bytes(page.keys()).flag(page.next().isPresent());
      page.next().ifPresent(out::bytes);
    }
    checkSize(out.size());
  }

  /** Fails the whole request as soon as its replies cannot be returned. */
  static void checkSize(long bytes) {
    if (bytes > Limits.PAYLOAD_BYTES) {
      throw new IllegalArgumentException("the reply is over the limit of " + Limits.PAYLOAD_BYTES
          + " bytes; ask for less at once");
    }
  }

  private static Reply readReply(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case 's' -> new Reply.Status(in.text(TEXT_BYTES));
      case 'e' -> new Reply.Failure(in.text(TEXT_BYTES));
      case 'i' -> new Reply.Int(in.fixed64());
      case 'a' ->
        new Reply.Array(in.list(RedisRequest.MAX_WORDS, each -> readValue(each.tag(), each)));
      case 'p' ->
        new Reply.Page(
            in.fixed64(),
            in.bytes(Limits.PAYLOAD_BYTES),
            in.optional(next -> next.bytes(Limits.KEY_BYTES)));
      default -> readValue(tag, in);
    };
  }

  private static Reply readValue(int tag, Decoder in) {
    return switch (tag) {
      case 'b' -> new Reply.Bulk(in.bytes(Step.VALUE_BYTES));
      case 'n' -> Reply.NIL;
      default -> throw Decoder.unknown("Redis reply", tag);
    };
  }
}
