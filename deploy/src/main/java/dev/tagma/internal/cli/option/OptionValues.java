package dev.tagma.internal.cli.option;

import dev.tagma.internal.error.ConfigException;
import java.util.function.Function;

/** Checks the values of options, with errors that name the option. */
public final class OptionValues {
  private OptionValues() {}

  /**
   * Returns an option's value, or throws an error that names the option if the value is not from
   * {@code min} to {@code max}.
   */
  public static int requireInRange(String option, int value, int min, int max) {
    if (value < min || value > max) {
      throw new ConfigException(option + " must be from " + min + " to " + max + ", not " + value);
    }
    return value;
  }

  /**
   * Parses an option's value. If the parser rejects it, the option's name is added to the error.
   */
  public static <T> T parseOption(String option, String typed, Function<String, T> parser) {
    try {
      return parser.apply(typed);
    } catch (ConfigException e) {
      throw new ConfigException(option + ": " + e.getMessage(), e);
    }
  }
}
