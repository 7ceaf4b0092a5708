package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.kv.Step;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.DecoderException;
import io.netty.handler.codec.redis.ArrayHeaderRedisMessage;
import io.netty.handler.codec.redis.BulkStringHeaderRedisMessage;
import io.netty.handler.codec.redis.BulkStringRedisContent;
import io.netty.handler.codec.redis.FullBulkStringRedisMessage;
import io.netty.handler.codec.redis.LastBulkStringRedisContent;
import io.netty.handler.codec.redis.RedisMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Joins the decoder's pieces into commands, each one flat array of strings. Netty's aggregators do
 * not limit an array's bytes, and cannot pass over a command that is too large. Nothing is
 * allocated for a length that is only declared.
 */
final class Assembler extends SimpleChannelInboundHandler<RedisMessage> {
  private static final byte[] NO_BYTES = {};

  private final Memory.Account account;
  private boolean inCommand;
  private long wordsLeft;
  private RequestSize size = new RequestSize();
  private List<Bytes> words = new ArrayList<>();
  private byte[] word = NO_BYTES;
  private int wordLength;
  private int filled;
  private long held;

  /** Whether the command has been refused, and its rest is passed over. */
  private boolean skipping;

  Assembler(Memory.Account account) {
    this.account = account;
  }

  /** Returns whether input that begins with a byte is part of an array, and so to be decoded. */
  boolean claims(byte first) {
    inCommand |= first == '*';
    return inCommand;
  }

  /** Lets go of the current command, and passes over its rest. */
  void drop() {
    skipping = true;
    word = NO_BYTES;
    takeWords();
  }

  @Override
  protected void channelRead0(ChannelHandlerContext context, RedisMessage piece) {
    if (piece instanceof ArrayHeaderRedisMessage header && wordsLeft == 0) {
      begin(context, header.length());
    } else if (piece instanceof FullBulkStringRedisMessage empty) {
      if (empty.isNull()) {
        context.fireChannelRead(new Input.Broken("invalid bulk length"));
      } else {
        beginWord(context, 0);
        endWord(context);
      }
    } else if (piece instanceof BulkStringHeaderRedisMessage header) {
      beginWord(context, header.bulkStringLength());
    } else if (piece instanceof BulkStringRedisContent content) {
      if (!skipping) {
        append(content.content());
      }
      if (content instanceof LastBulkStringRedisContent) {
        endWord(context);
      }
    } else {
      context.fireChannelRead(new Input.Broken("expected '$': a command is one array of strings"));
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    if (cause instanceof DecoderException) {
      context.fireChannelRead(
          new Input.Broken(wordsLeft == 0 ? "invalid multibulk length" : "invalid bulk length"));
    } else {
      context.fireExceptionCaught(cause);
    }
  }

  private void begin(ChannelHandlerContext context, long count) {
    if (count > Integer.MAX_VALUE) {
      context.fireChannelRead(new Input.Broken("invalid multibulk length"));
      return;
    }
    wordsLeft = Math.max(count, 0);
    inCommand = wordsLeft > 0;
    skipping = false;
    size = new RequestSize();
    size.addWords(wordsLeft);
    size.excess("a command").ifPresent(reason -> refuse(context, reason));
  }

  private void beginWord(ChannelHandlerContext context, int length) {
    size.addBytes(length);
    if (length > Step.VALUE_BYTES) {
      refuse(context, Limits.excess("an argument", length, Step.VALUE_BYTES));
    }
    size.excess("a command").ifPresent(reason -> refuse(context, reason));
    wordLength = length;
    filled = 0;
  }

  private void append(ByteBuf bytes) {
    int count = bytes.readableBytes();
    int before = word.length;
    if (filled + count > before) {
      word = Arrays.copyOf(word, Math.min(Math.max(filled + count, 2 * before), wordLength));
    }
    bytes.readBytes(word, filled, count);
    filled += count;
    hold(word.length - before);
  }

  private void endWord(ChannelHandlerContext context) {
    if (!skipping) {
      words.add(Bytes.of(word));
      hold(Input.WORD_OVERHEAD_BYTES);
    }
    word = NO_BYTES;
    inCommand = --wordsLeft > 0;
    if (!inCommand && !skipping) {
      context.fireChannelRead(new Input.Whole(takeWords()));
    }
  }

  private void refuse(ChannelHandlerContext context, String reason) {
    if (!skipping) {
      drop();
      context.fireChannelRead(new Input.TooLarge(reason));
    }
  }

  private void hold(long bytes) {
    held += bytes;
    account.hold(bytes);
  }

  private List<Bytes> takeWords() {
    List<Bytes> taken = words;
    words = new ArrayList<>();
    hold(-held);
    return taken;
  }
}
