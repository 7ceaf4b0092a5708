package dev.tagma.internal.redis.resp;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;

/**
 * Parses an inline command, which is a plain line of text as a person would type it. Quotes and
 * escapes follow the rules of redis-cli.
 */
public final class InlineCommandParser {
  private static final String SPACES = " \t\r\n\f\013";
  /**
   * The letters that may follow a backslash. {@link #ESCAPE_VALUES} has their meanings, in this
   * order.
   */
  private static final String ESCAPE_LETTERS = "nrtba";

  private static final String ESCAPE_VALUES = "\n\r\t\b\007";

  private final Bytes line;
  private int position;

  private InlineCommandParser(Bytes line) {
    this.line = line;
  }

  /**
   * Returns the line's command, a malformed input if its quotes are wrong, or empty for a blank
   * line.
   */
  public static Optional<ClientInput> parse(Bytes line) {
    InlineCommandParser reader = new InlineCommandParser(line);
    List<Bytes> words = new ArrayList<>();
    while (reader.skipSpaces()) {
      Encoder word = new Encoder(16);
      if (!reader.readWord(word)) {
        return Optional.of(new ClientInput.Malformed("unbalanced quotes in request"));
      }
      words.add(word.toBytes());
    }
    return words.isEmpty() ? Optional.empty() : Optional.of(new ClientInput.Complete(words));
  }

  /** Skips white space, and returns whether a word follows. */
  private boolean skipSpaces() {
    while (SPACES.indexOf(peek(0)) >= 0) {
      position++;
    }
    return position < line.size();
  }

  /**
   * Appends the next word to {@code word}. Returns false if a quote is not closed, or if the
   * closing quote is not the end of the word.
   */
  private boolean readWord(Encoder word) {
    while (!atEndOfWord()) {
      int next = readByte();
      if (next == '"' || next == '\'') {
        return readQuoted(word, next) && atEndOfWord();
      }
      word.tag(next);
    }
    return true;
  }

  private boolean readQuoted(Encoder word, int quote) {
    while (position < line.size()) {
      int next = readByte();
      if (next == quote) {
        return true;
      }
      boolean escapes = next == '\\' && (quote == '"' || peek(0) == quote);
      word.tag(escapes ? readEscape() : next);
    }
    return false;
  }

  private int readEscape() {
    int next = readByte();
    if (next == 'x' && HexFormat.isHexDigit(peek(0)) && HexFormat.isHexDigit(peek(1))) {
      return HexFormat.fromHexDigit(readByte()) * 16 + HexFormat.fromHexDigit(readByte());
    }
    int known = ESCAPE_LETTERS.indexOf(next);
    return known < 0 ? next : ESCAPE_VALUES.charAt(known);
  }

  private boolean atEndOfWord() {
    return position >= line.size() || SPACES.indexOf(peek(0)) >= 0;
  }

  private int readByte() {
    int next = peek(0);
    position++;
    return next;
  }

  /** Returns the byte at an offset from the current position, or -1 past the end of the line. */
  private int peek(int ahead) {
    return position + ahead < line.size() ? line.byteAt(position + ahead) & 0xff : -1;
  }
}
