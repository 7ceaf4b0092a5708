package dev.tagma.internal.redis.resp;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.SharedBytes;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.kv.KvStep;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Parses commands in the form in which programs send them, a RESP array of strings. For example,
 * {@code GET k} is {@code *2\r\n$3\r\nGET\r\n$1\r\nk\r\n}. The bytes may be split anywhere.
 *
 * <p>Memory is allocated as bytes arrive, and never for a length that the client has merely
 * declared. A command that is too large is skipped. Netty's {@code RedisDecoder} is not used,
 * because it passes on several messages for each word, which costs more than all the rest of a
 * command.
 */
final class ArrayCommandParser {
  /** The longest string that Redis accepts. A longer one is malformed, and is not skipped. */
  private static final int MAX_DECLARED_BYTES = 512 << 20;

  /** The most digits in a count or a length, including leading zeros. */
  private static final int MAX_DIGITS = 18;

  private static final byte[] NO_BYTES = {};

  /** What the next byte must be. */
  private enum Expected {
    /** The {@code *} that begins a command. */
    ARRAY,
    /** The {@code $} that begins a word. */
    STRING,
    /** The sign or a digit of a count or a length, or the CR after it. */
    NUMBER,
    NUMBER_LF,
    /** A byte of a word, or the CR after it. */
    WORD,
    WORD_LF
  }

  private final ConnectionMemoryBudget.Account account;

  private Expected expected = Expected.ARRAY;

  private long number;
  private int digits;
  private boolean isNegative;

  /** How many words the command still lacks. It is 0 until the command's count has been read. */
  private int wordsLeft;

  private RequestSize size = new RequestSize();
  private List<Bytes> words = new ArrayList<>();

  /** The buffer of the word being read. It grows on demand up to {@link #wordLength}. */
  private byte[] word = NO_BYTES;

  /** The length that the client has declared for the word being read. */
  private int wordLength;

  private int wordBytesRead;

  /** The memory of the current command. */
  private long heldBytes;

  /** What {@link #account} is charged. It is brought up to date at the end of each call. */
  private long chargedBytes;

  /** Whether the current command has been rejected, so that its remaining words are discarded. */
  private boolean skipping;

  ArrayCommandParser(ConnectionMemoryBudget.Account account) {
    this.account = account;
  }

  /** Returns whether a command has begun and not ended, so that the next byte belongs to it. */
  boolean isInCommand() {
    return expected != Expected.ARRAY;
  }

  /**
   * Reads bytes until it has something to report, the current command ends, or none are left.
   * Outside a command, the first byte must be a {@code *}. Nothing may be parsed after
   * {@link ClientInput.Malformed}.
   */
  @Nullable
  ClientInput parse(ByteBuf in) {
    ClientInput input;
    do {
      input = switch (expected) {
        case ARRAY, STRING -> beginNumber(in.readByte());
        case NUMBER -> continueNumber(in.readByte());
        case NUMBER_LF -> in.readByte() == '\n' ? endNumber() : invalidLength();
        case WORD -> continueWord(in);
        case WORD_LF -> in.readByte() == '\n' ? endWord() : invalidLength();
      };
    } while (input == null && isInCommand() && in.isReadable());
    updateCharge();
    return input;
  }

  /** Frees the words of the current command, and discards the rest of it as it arrives. */
  void discardCommand() {
    skipping = true;
    word = NO_BYTES;
    takeWords();
  }

  private @Nullable ClientInput beginNumber(byte marker) {
    if (expected == Expected.STRING && marker != '$') {
      return new ClientInput.Malformed("expected '$': a command is one array of strings");
    }
    expected = Expected.NUMBER;
    number = 0;
    digits = 0;
    isNegative = false;
    return null;
  }

  private @Nullable ClientInput continueNumber(byte next) {
    if (next >= '0' && next <= '9' && digits < MAX_DIGITS) {
      number = 10 * number + (next - '0');
      digits++;
    } else if (next == '\r' && digits > 0) {
      expected = Expected.NUMBER_LF;
    } else if (next == '-' && digits == 0 && !isNegative) {
      isNegative = true;
    } else {
      return invalidLength();
    }
    return null;
  }

  private @Nullable ClientInput endNumber() {
    long value = isNegative ? -number : number;
    return wordsLeft == 0 ? beginCommand(value) : beginWord(value);
  }

  /** Begins a command. As in Redis, an empty array and the null array {@code *-1} are ignored. */
  private @Nullable ClientInput beginCommand(long count) {
    if (count < -1 || count > Integer.MAX_VALUE) {
      return invalidLength();
    }
    wordsLeft = (int) Math.max(count, 0);
    expected = wordsLeft > 0 ? Expected.STRING : Expected.ARRAY;
    skipping = false;
    size = new RequestSize();
    size.addWords(wordsLeft);
    return rejectIfTooLarge();
  }

  private @Nullable ClientInput beginWord(long length) {
    if (length < 0 || length > MAX_DECLARED_BYTES) {
      return invalidLength();
    }
    expected = Expected.WORD;
    wordLength = (int) length;
    wordBytesRead = 0;
    if (skipping) {
      return null;
    }
    size.addWordBytes(wordLength);
    return length > KvStep.MAX_VALUE_BYTES
        ? reject(Limits.overLimitMessage("an argument", length, KvStep.MAX_VALUE_BYTES))
        : rejectIfTooLarge();
  }

  private @Nullable ClientInput continueWord(ByteBuf in) {
    if (wordBytesRead == wordLength) {
      expected = Expected.WORD_LF;
      return in.readByte() == '\r' ? null : invalidLength();
    }
    int count = Math.min(in.readableBytes(), wordLength - wordBytesRead);
    if (skipping) {
      in.skipBytes(count);
    } else {
      append(in, count);
    }
    wordBytesRead += count;
    return null;
  }

  private void append(ByteBuf in, int count) {
    int before = word.length;
    if (wordBytesRead + count > before) {
      word = Arrays.copyOf(word, Math.min(Math.max(wordBytesRead + count, 2 * before), wordLength));
    }
    in.readBytes(word, wordBytesRead, count);
    heldBytes += word.length - before;
  }

  private @Nullable ClientInput endWord() {
    if (!skipping) {
      words.add(SharedBytes.wrap(word));
      heldBytes += ClientInput.WORD_OVERHEAD_BYTES;
    }
    word = NO_BYTES;
    expected = --wordsLeft > 0 ? Expected.STRING : Expected.ARRAY;
    return isInCommand() || skipping ? null : new ClientInput.Complete(takeWords());
  }

  private ClientInput invalidLength() {
    return new ClientInput.Malformed(
        wordsLeft == 0 ? "invalid multibulk length" : "invalid bulk length");
  }

  private @Nullable ClientInput rejectIfTooLarge() {
    return size.limitError("a command").map(this::reject).orElse(null);
  }

  private ClientInput reject(String reason) {
    discardCommand();
    return new ClientInput.TooLarge(reason);
  }

  private void updateCharge() {
    long change = heldBytes - chargedBytes;
    chargedBytes = heldBytes;
    account.hold(change);
  }

  /** Returns the words read so far, and forgets them. */
  private List<Bytes> takeWords() {
    List<Bytes> taken = words;
    words = new ArrayList<>();
    heldBytes = 0;
    return taken;
  }
}
