package dev.tagma.internal.redis.resp;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.SharedBytes;
import dev.tagma.internal.kv.redis.RedisReply;
import java.util.List;

/** Writes replies in RESP, the Redis wire protocol, in its versions 2 and 3. */
public final class RespWriter {
  private static final byte[] CRLF = {'\r', '\n'};

  /** A reply of alternating names and values. It is a map in RESP3, and a flat array in RESP2. */
  public record MapReply(List<RedisReply> items) implements RedisReply {}

  /** A reply that is one array of all the keys in the given pages. */
  public record KeyList(List<RedisReply.Page> pages) implements RedisReply {}

  private RespWriter() {}

  /** Writes a reply in RESP version {@code protocol}, which is 2 or 3. It does not flush. */
  public static void write(RedisReply reply, int protocol, ReplyBuffer out) {
    if (reply instanceof RedisReply.Bulk bulk) {
      writeBulk(bulk.value(), out);
    } else if (reply instanceof RedisReply.Status status) {
      writeLine("+" + status.text(), out);
    } else if (reply instanceof RedisReply.Nil) {
      writeLine(protocol == 2 ? "$-1" : "_", out);
    } else if (reply instanceof RedisReply.Int number) {
      writeLine(":" + number.value(), out);
    } else if (reply instanceof RedisReply.Array array) {
      writeLine("*" + array.items().size(), out);
      array.items().forEach(item -> write(item, protocol, out));
    } else if (reply instanceof MapReply fields) {
      int size = fields.items().size();
      writeLine(protocol == 2 ? "*" + size : "%" + size / 2, out);
      fields.items().forEach(item -> write(item, protocol, out));
    } else if (reply instanceof KeyList list) {
      writeLine("*" + list.pages().stream().mapToLong(RedisReply.Page::count).sum(), out);
      list.pages().forEach(page -> page.forEachKey(key -> writeBulk(key, out)));
    } else {
      writeLine("-" + oneLine(((RedisReply.Failure) reply).text()), out);
    }
  }

  /** Replaces line breaks by spaces, since a line break would end a RESP error early. */
  public static String oneLine(String text) {
    return text.replace('\r', ' ').replace('\n', ' ');
  }

  private static void writeBulk(Bytes value, ReplyBuffer out) {
    writeLine("$" + value.size(), out);
    out.write(SharedBytes.array(value));
    out.write(CRLF);
  }

  private static void writeLine(String text, ReplyBuffer out) {
    out.write(text.getBytes(UTF_8));
    out.write(CRLF);
  }
}
