package dev.tagma.internal.system.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.Shell;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The code blocks under one heading of the manual, up to the next heading. A test takes them in
 * order, so that it runs what a reader would type.
 */
final class ManualSection {
  private static final Pattern BLOCK = Pattern.compile("(?ms)^ *```\\w*\n(.*?)^ *```$");

  private final Deque<String> blocks = new ArrayDeque<>();

  /** Reads a section of a page, whose path is given from {@code docs/}. */
  ManualSection(String page, String heading) throws IOException {
    String text = Files.readString(Shell.CHECKOUT.resolve("docs").resolve(page));
    Matcher section = Pattern.compile("(?ms)^##+ " + Pattern.quote(heading) + "\n(.*?)(^##+ |\\z)")
        .matcher(text);
    assertThat(section.find()).as("%s has the heading '%s'", page, heading).isTrue();
    BLOCK
        .matcher(section.group(1))
        .results()
        .forEach(block -> blocks.add(block.group(1).stripIndent()));
  }

  String next() {
    assertThat(blocks).as("the section's remaining blocks").isNotEmpty();
    return blocks.remove();
  }

  /** Returns the next block, and checks that the test leaves none out. */
  String last() {
    assertThat(blocks).as("the section's remaining blocks").hasSize(1);
    return blocks.remove();
  }
}
