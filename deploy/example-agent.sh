# An outside agent at its smallest: it asks the model for one shell script, and runs it.
python3 - <<'PYTHON'
import json, os, re, subprocess, urllib.request

with open(os.environ["RUNYARD_INSTRUCTION_FILE"]) as instruction:
    prompt = instruction.read() + "\nAnswer with one block of bash that does this."
request = urllib.request.Request(
    os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    json.dumps({"model": os.environ["RUNYARD_MODEL"], "messages": [{"role": "user", "content": prompt}]}).encode(),
    {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"},
)
reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
for script in re.findall(r"```(?:bash|sh)\n(.*?)```", reply, re.DOTALL):
    subprocess.run(["bash", "-c", script])
PYTHON
