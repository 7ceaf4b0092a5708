package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.KvStep;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A Redis glob pattern over bytes, with {@code *}, {@code ?}, {@code [a-z]}, {@code [^a]} and
 * backslash escapes. Matching does not recurse, and takes at most about (pattern length * text
 * length) steps.
 */
public final class GlobPattern {
  private static final int BYTE_VALUES = 256;
  private static final BitSet NO_BYTE = new BitSet(0);

  /** The parsed pattern. Each element is the set of bytes that it matches, or null for a star. */
  private final List<@Nullable BitSet> elements = new ArrayList<>();

  private final Bytes pattern;
  /** The parser's offset in {@link #pattern}. */
  private int position;

  public GlobPattern(Bytes pattern) {
    CommandWords.checkSize("a pattern", pattern.size(), KvStep.MAX_KEY_BYTES);
    this.pattern = pattern;
    while (remaining() > 0) {
      elements.add(skip('*') ? null : readElement());
    }
  }

  /**
   * Returns the literal bytes that every matching text begins with, such as {@code user:} for
   * {@code user:*}. A scan needs to look only at keys with this prefix.
   */
  Bytes literalPrefix() {
    Encoder prefix = new Encoder();
    for (BitSet element : elements) {
      if (element == null || element.cardinality() != 1) {
        break;
      }
      prefix.tag(element.nextSetBit(0));
    }
    return prefix.toBytes();
  }

  /**
   * Returns whether the whole text matches, and passes the number of steps taken to
   * {@code onSteps}.
   */
  public boolean matches(Bytes text, LongConsumer onSteps) {
    int element = 0;
    int index = 0;
    // After a mismatch, only the most recent star has to consume one more byte. afterStar is the
    // element that follows that star, and starEnd is where the star's bytes end in the text.
    int afterStar = -1;
    int starEnd = 0;
    long steps = 0;
    for (; index < text.size(); steps++) {
      BitSet accepted = element < elements.size() ? elements.get(element) : NO_BYTE;
      if (accepted == null) {
        afterStar = ++element;
        starEnd = index;
        index = element == elements.size() ? text.size() : index;
      } else if (accepted.get(text.byteAt(index) & 0xff)) {
        element++;
        index++;
      } else if (afterStar >= 0) {
        element = afterStar;
        index = ++starEnd;
      } else {
        break;
      }
    }
    for (; element < elements.size() && elements.get(element) == null; steps++) {
      element++;
    }
    onSteps.accept(steps);
    return index == text.size() && element == elements.size();
  }

  private BitSet readElement() {
    BitSet accepted = new BitSet();
    if (skip('?')) {
      accepted.set(0, BYTE_VALUES);
    } else if (skip('[')) {
      readClass(accepted);
    } else {
      accepted.set(readLiteral());
    }
    return accepted;
  }

  /**
   * Parses a character class such as {@code [a-z]}, from after its opening bracket. A class without
   * a closing bracket extends to the end of the pattern.
   */
  private void readClass(BitSet accepted) {
    boolean negated = skip('^');
    while (remaining() > 0 && !skip(']')) {
      if (remaining() >= 3 && peek(0) != '\\' && peek(1) == '-') {
        accepted.set(Math.min(peek(0), peek(2)), Math.max(peek(0), peek(2)) + 1);
        position += 3;
      } else {
        accepted.set(readLiteral());
      }
    }
    if (negated) {
      accepted.flip(0, BYTE_VALUES);
    }
  }

  private int readLiteral() {
    if (remaining() >= 2) {
      skip('\\');
    }
    int literal = peek(0);
    position++;
    return literal;
  }

  /**
   * Consumes the next byte of the pattern if it is the expected one, and returns whether it was.
   */
  private boolean skip(char expected) {
    boolean found = remaining() > 0 && peek(0) == expected;
    position += found ? 1 : 0;
    return found;
  }

  private int peek(int ahead) {
    return pattern.byteAt(position + ahead) & 0xff;
  }

  private int remaining() {
    return pattern.size() - position;
  }
}
