package dev.tagma.internal.redis.resp;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.RedisReply;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.handler.codec.redis.ArrayHeaderRedisMessage;
import io.netty.handler.codec.redis.ErrorRedisMessage;
import io.netty.handler.codec.redis.FullBulkStringRedisMessage;
import io.netty.handler.codec.redis.IntegerRedisMessage;
import io.netty.handler.codec.redis.RedisMessage;
import io.netty.handler.codec.redis.SimpleStringRedisMessage;
import java.util.List;

/**
 * Writes replies in RESP, the Redis wire protocol, piece by piece through Netty's encoder. That
 * encoder knows only RESP2, so the two RESP3 forms that the gateway needs, null and maps, are
 * written as raw lines.
 */
public final class RespWriter {
  /** A reply of alternating names and values. It is a map in RESP3, and a flat array in RESP2. */
  public record MapReply(List<RedisReply> items) implements RedisReply {}

  /** A reply that is one array of all the keys in the given pages. */
  public record KeyList(List<RedisReply.Page> pages) implements RedisReply {}

  private RespWriter() {}

  /** Writes a reply in RESP version {@code protocol}, which is 2 or 3. It does not flush. */
  public static void write(RedisReply reply, int protocol, Channel channel) {
    if (reply instanceof RedisReply.Array array) {
      send(new ArrayHeaderRedisMessage(array.items().size()), channel);
      array.items().forEach(item -> write(item, protocol, channel));
    } else if (reply instanceof MapReply fields) {
      int size = fields.items().size();
      send(protocol == 2 ? new ArrayHeaderRedisMessage(size) : line("%" + size / 2), channel);
      fields.items().forEach(item -> write(item, protocol, channel));
    } else if (reply instanceof KeyList list) {
      send(
          new ArrayHeaderRedisMessage(
              list.pages().stream().mapToLong(RedisReply.Page::count).sum()),
          channel);
      list.pages().forEach(page -> page.forEachKey(key -> send(bulk(key), channel)));
    } else if (reply instanceof RedisReply.Nil) {
      send(protocol == 2 ? FullBulkStringRedisMessage.NULL_INSTANCE : line("_"), channel);
    } else if (reply instanceof RedisReply.Bulk bulk) {
      send(bulk(bulk.value()), channel);
    } else if (reply instanceof RedisReply.Int number) {
      send(new IntegerRedisMessage(number.value()), channel);
    } else if (reply instanceof RedisReply.Status status) {
      send(new SimpleStringRedisMessage(status.text()), channel);
    } else {
      send(new ErrorRedisMessage(oneLine(((RedisReply.Failure) reply).text())), channel);
    }
  }

  /** Replaces line breaks by spaces, since a line break would end a RESP error early. */
  public static String oneLine(String text) {
    return text.replace('\r', ' ').replace('\n', ' ');
  }

  private static RedisMessage bulk(Bytes value) {
    return new FullBulkStringRedisMessage(Unpooled.wrappedBuffer(value.toByteArray()));
  }

  private static ByteBuf line(String text) {
    return Unpooled.copiedBuffer(text + "\r\n", US_ASCII);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The pipeline gets any failure.
  private static void send(Object message, Channel channel) {
    channel.write(message, channel.voidPromise());
  }
}
