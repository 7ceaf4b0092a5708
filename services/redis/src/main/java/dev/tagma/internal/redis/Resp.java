package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.Reply;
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
 * Writes replies through Netty's encoder, piece by piece. That knows RESP2, from which RESP3
 * differs here only in its null and its maps.
 */
final class Resp {
  /** Names and their values, in turn. */
  record Fields(List<Reply> items) implements Reply {}

  /** An array of the keys in some pages. */
  record KeyList(List<Reply.Page> pages) implements Reply {}

  private Resp() {}

  static void write(Reply reply, int protocol, Channel channel) {
    if (reply instanceof Reply.Array array) {
      send(new ArrayHeaderRedisMessage(array.items().size()), channel);
      array.items().forEach(item -> write(item, protocol, channel));
    } else if (reply instanceof Fields fields) {
      int size = fields.items().size();
      send(protocol == 2 ? new ArrayHeaderRedisMessage(size) : line("%" + size / 2), channel);
      fields.items().forEach(item -> write(item, protocol, channel));
    } else if (reply instanceof KeyList list) {
      send(
          new ArrayHeaderRedisMessage(
              list.pages().stream().mapToLong(Reply.Page::count).sum()),
          channel);
      list.pages().forEach(page -> page.forEachKey(key -> send(bulk(key), channel)));
    } else if (reply instanceof Reply.Nil) {
      send(protocol == 2 ? FullBulkStringRedisMessage.NULL_INSTANCE : line("_"), channel);
    } else if (reply instanceof Reply.Bulk bulk) {
      send(bulk(bulk.value()), channel);
    } else if (reply instanceof Reply.Int number) {
      send(new IntegerRedisMessage(number.value()), channel);
    } else if (reply instanceof Reply.Status status) {
      send(new SimpleStringRedisMessage(status.text()), channel);
    } else {
      send(new ErrorRedisMessage(oneLine(((Reply.Failure) reply).text())), channel);
    }
  }

  static String oneLine(String text) {
    return text.replace('\r', ' ').replace('\n', ' ');
  }

  private static RedisMessage bulk(Bytes value) {
    return new FullBulkStringRedisMessage(Unpooled.wrappedBuffer(value.toByteArray()));
  }

  private static ByteBuf line(String text) {
    return Unpooled.copiedBuffer(text + "\r\n", US_ASCII);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // A failure reaches the connection's handler.
  private static void send(Object message, Channel channel) {
    channel.write(message, channel.voidPromise());
  }
}
