package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;

/** Splits a line that a person typed into words, with quotes and escapes as redis-cli has them. */
final class InlineCommand {
  private static final String SPACES = " \t\r\n\f\013";
  private static final String ESCAPES = "nrtba";
  private static final String ESCAPED = "\n\r\t\b\007";

  private final Bytes line;
  private int position;

  private InlineCommand(Bytes line) {
    this.line = line;
  }

  /** Returns nothing for a blank line. */
  static Optional<Input> parse(Bytes line) {
    InlineCommand reader = new InlineCommand(line);
    List<Bytes> words = new ArrayList<>();
    while (reader.skipSpaces()) {
      Encoder word = new Encoder(16);
      if (!reader.readWord(word)) {
        return Optional.of(new Input.Broken("unbalanced quotes in request"));
      }
      words.add(word.toBytes());
    }
    return words.isEmpty() ? Optional.empty() : Optional.of(new Input.Whole(words));
  }

  /** Returns whether a word follows. */
  private boolean skipSpaces() {
    while (SPACES.indexOf(peek(0)) >= 0) {
      position++;
    }
    return position < line.size();
  }

  /** Returns whether the word's quotes are in order. */
  private boolean readWord(Encoder word) {
    while (!atEndOfWord()) {
      int next = take();
      if (next == '"' || next == '\'') {
        return readQuoted(word, next) && atEndOfWord();
      }
      word.tag(next);
    }
    return true;
  }

  private boolean readQuoted(Encoder word, int quote) {
    while (position < line.size()) {
      int next = take();
      if (next == quote) {
        return true;
      }
      boolean escapes = next == '\\' && (quote == '"' || peek(0) == quote);
      word.tag(escapes ? readEscape() : next);
    }
    return false;
  }

  private int readEscape() {
    int next = take();
    if (next == 'x' && HexFormat.isHexDigit(peek(0)) && HexFormat.isHexDigit(peek(1))) {
      return HexFormat.fromHexDigit(take()) * 16 + HexFormat.fromHexDigit(take());
    }
    int known = ESCAPES.indexOf(next);
    return known < 0 ? next : ESCAPED.charAt(known);
  }

  private boolean atEndOfWord() {
    return position >= line.size() || SPACES.indexOf(peek(0)) >= 0;
  }

  private int take() {
    int next = peek(0);
    position++;
    return next;
  }

  /** Returns -1 past the end. */
  private int peek(int ahead) {
    return position + ahead < line.size() ? line.byteAt(position + ahead) & 0xff : -1;
  }
}
