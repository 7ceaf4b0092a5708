package dev.tagma.internal.redis.resp;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.kv.KvStep;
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
 * Assembles the messages of Netty's {@code RedisDecoder} into commands, each of which must be one
 * flat array of strings.
 *
 * <p>Netty's own aggregators are not used, because they do not limit an array's total bytes and
 * cannot skip a command that is too large. Memory is allocated as bytes arrive, and never for a
 * length that the client has merely declared.
 */
public final class CommandAssembler extends SimpleChannelInboundHandler<RedisMessage> {
  private static final byte[] NO_BYTES = {};

  private final ConnectionMemoryBudget.Account account;
  /** Whether an array has begun and is not complete, so that further input belongs to it. */
  private boolean inCommand;

  private long wordsLeft;
  private RequestSize size = new RequestSize();
  private List<Bytes> words = new ArrayList<>();
  /** The buffer of the word being read. It grows on demand up to {@link #wordLength}. */
  private byte[] word = NO_BYTES;
  /** The length that the client has declared for the word being read. */
  private int wordLength;

  private int wordBytesRead;
  /** The bytes of the current command that are charged to {@link #account}. */
  private long chargedBytes;

  /** Whether the current command has been rejected, so that its remaining words are discarded. */
  private boolean skipping;

  public CommandAssembler(ConnectionMemoryBudget.Account account) {
    this.account = account;
  }

  /**
   * Returns whether the line that starts with byte {@code first} begins or continues a RESP array,
   * and so must go to the decoder. A leading {@code *} is recorded as the start of a command.
   */
  boolean beginsOrContinuesArray(byte first) {
    inCommand |= first == '*';
    return inCommand;
  }

  /** Frees the words of the current command, and discards the rest of it as it arrives. */
  public void discardCommand() {
    skipping = true;
    word = NO_BYTES;
    releaseWords();
  }

  @Override
  protected void channelRead0(ChannelHandlerContext context, RedisMessage message) {
    if (message instanceof ArrayHeaderRedisMessage header && wordsLeft == 0) {
      beginCommand(context, header.length());
    } else if (message instanceof FullBulkStringRedisMessage empty) {
      if (empty.isNull()) {
        context.fireChannelRead(new ClientInput.Malformed("invalid bulk length"));
      } else {
        beginWord(context, 0);
        endWord(context);
      }
    } else if (message instanceof BulkStringHeaderRedisMessage header) {
      beginWord(context, header.bulkStringLength());
    } else if (message instanceof BulkStringRedisContent content) {
      if (!skipping) {
        append(content.content());
      }
      if (content instanceof LastBulkStringRedisContent) {
        endWord(context);
      }
    } else {
      context.fireChannelRead(
          new ClientInput.Malformed("expected '$': a command is one array of strings"));
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    if (cause instanceof DecoderException) {
      context.fireChannelRead(new ClientInput.Malformed(
          wordsLeft == 0 ? "invalid multibulk length" : "invalid bulk length"));
    } else {
      context.fireExceptionCaught(cause);
    }
  }

  private void beginCommand(ChannelHandlerContext context, long count) {
    if (count > Integer.MAX_VALUE) {
      context.fireChannelRead(new ClientInput.Malformed("invalid multibulk length"));
      return;
    }
    wordsLeft = Math.max(count, 0);
    inCommand = wordsLeft > 0;
    skipping = false;
    size = new RequestSize();
    size.addWords(wordsLeft);
    size.limitError("a command").ifPresent(reason -> rejectAsTooLarge(context, reason));
  }

  private void beginWord(ChannelHandlerContext context, int length) {
    size.addWordBytes(length);
    if (length > KvStep.MAX_VALUE_BYTES) {
      rejectAsTooLarge(
          context, Limits.overLimitMessage("an argument", length, KvStep.MAX_VALUE_BYTES));
    }
    size.limitError("a command").ifPresent(reason -> rejectAsTooLarge(context, reason));
    wordLength = length;
    wordBytesRead = 0;
  }

  private void append(ByteBuf bytes) {
    int count = bytes.readableBytes();
    int before = word.length;
    if (wordBytesRead + count > before) {
      word = Arrays.copyOf(word, Math.min(Math.max(wordBytesRead + count, 2 * before), wordLength));
    }
    bytes.readBytes(word, wordBytesRead, count);
    wordBytesRead += count;
    chargeMemory(word.length - before);
  }

  private void endWord(ChannelHandlerContext context) {
    if (!skipping) {
      words.add(Bytes.of(word));
      chargeMemory(ClientInput.WORD_OVERHEAD_BYTES);
    }
    word = NO_BYTES;
    inCommand = --wordsLeft > 0;
    if (!inCommand && !skipping) {
      context.fireChannelRead(new ClientInput.Complete(releaseWords()));
    }
  }

  private void rejectAsTooLarge(ChannelHandlerContext context, String reason) {
    if (!skipping) {
      discardCommand();
      context.fireChannelRead(new ClientInput.TooLarge(reason));
    }
  }

  private void chargeMemory(long bytes) {
    chargedBytes += bytes;
    account.hold(bytes);
  }

  /** Returns the words read so far, forgets them, and stops charging their memory. */
  private List<Bytes> releaseWords() {
    List<Bytes> taken = words;
    words = new ArrayList<>();
    chargeMemory(-chargedBytes);
    return taken;
  }
}
