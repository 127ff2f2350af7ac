api_key: a-key-for-the-check
conversations:
  - prompt_contains: "# Count words"
    alternatives:
      - - text: ["```bash", "sed -i 's/splitlines()/split()/' count_words.py", "```"]
          delay_s: 4
      - - text: ["```bash", "sed -i 's/splitlines()/split(\" \")/' count_words.py", "```"]
          delay_s: 4
