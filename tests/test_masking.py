"""What is masked and what is left alone. Tokens are put together here, so that no scanner takes them for real."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wqtop import masking, words
from wqtop.masking import MASK, mask

SECRET = "Zq7hunter2Xw"
FORMS = """
python3 fit.py --db-password @@ --cores 4
fit --password=@@
fit -token @@
fit --client-secret  @@
vine_factory --env=API_TOKEN=@@ -M fit
vine_worker -M fit; mysql --password=@@
vine_factory --wrapper 'login --password @@' -M fit
sbatch --export=ALL,AWS_SECRET_ACCESS_KEY=@@
PGPASSWORD=@@ psql
DB_PASS=@@ STRIPE_KEY=@@ SSHPASS=@@ GITHUB_PAT=@@ TOKEN_PROD=@@ PASSWORD2=@@ fit
export MYSQL_PWD='two @@'
fit --password "two @@"
fit --password 'the @@'
vine_factory '--env=PASSWORD=12 @@'
fit --key @@@@
smbclient //host/a -U me%@@
fit --password two\\ @@
fit --password 'it'"'"'s @@'
vine_factory '--env=API_TOKEN=two @@'
curl -H 'X-Api-Key: @@' host
curl -H "PRIVATE-TOKEN: @@" host
Authorization: token @@
Authorization: Basic @@
Cookie: a=b; session=@@
sent Bearer @@
curl -u me:@@ host
curl --user 'me:@@' host
mysql -u me -p@@ db
mysqldump -p'@@' db
sshpass -p @@ ssh -p 22 host
sshpass -p@@ ssh host
docker login -u me -p @@ registry
redis-cli -h host -a @@
unzip -P @@ a.zip
openssl enc -passin pass:@@
aws configure set aws_secret_access_key @@
machine host login me password @@
CREATE USER me IDENTIFIED BY '@@'
token: @@
pwd=@@
Server=db;Uid=me;Pwd=@@;Port=1
password = "@@"
"accessToken": "@@"
{'api_key': b'@@'}
config["secret"] = '@@'
:password => '@@'
<password>@@</password>
java -Ddb.password=@@ Fit
get(url, auth=('me', '@@'))
Command '['fit', '--token', '@@']' returned 1
['sshpass', '-p', '@@', 'ssh']
['mysql', '-p@@']
postgres://me:@@@host/db
redis://:@@@host
https://me:a/b@@@host/a
https://me:a@b@@@host/a
https://@@@@@host/a
cannot get https://me:@@
https://host/a?x=1&access_token=@@&y=2
https://host/a?X-Amz-Signature=@@
https://hooks.slack.com/services/T0/B0/@@
""".strip().splitlines()
FORMS += [f"saw {start}@@@@@@ there" for start in ("ghp_", "glpat-", "xoxb-", "sk-", "hf_", "sk_live_", "eyJ", "AIza")]
HEALTHY = """
mkdir -p dir && ssh -p 22 host sbatch -p gpu job.sh
sshpass -f file ssh -p 2222 host
mysql -p database -P 3306
vine_worker -P passwordfile -M fit
vine_worker --password mine.txt localhost 9123
kill 7; cd /a && work_queue_factory --manager-name=fit --password=pw --cores=4
env CCTOOLS_IP_MODE=AUTO vine_worker ::1 9123
token limit exceeded
PWD=/home/x OLDPWD=/tmp pwd=/Users
KeyError: 'token'
fit max_tokens=100 --tokenizer bert-base --pad_token_id 50256 TOKENIZERS_PARALLELISM=false
commit 902a020b19783e013a258902a020b19783e013a2 of 123e4567-e89b-12d3-a456-426614174000
fit --token-file token.txt --password-stdin host --no-password host --two-pass movie.mp4
fit --token $API_TOKEN --secret "${SECRET}" --password "$(cat file)"
GOOGLE_APPLICATION_CREDENTIALS=/home/x/key.json
cat: /etc/passwd: Permission denied
cannot open token: No such file or directory
token = os.environ["TOKEN"]
connect(password=args.password, token=None)
Unexpected token '<'
Basic authentication failed
docker run -u 1000:1000 -p 8080:80 image
sort --key=2,2 bypass=on passed=12345 author=someone key=value
http://host:9097/query.json and http://[::1]:80/ and https://host:8080/@me and ssh://git@host/a
pip install scikit-learn task-1234567890123456789012345678901234
PASSWORD= ./fit
fit --key client-2026-certificate.pem {"token": "none"}
vine_manager[220] auth: sending challenge data
you should set a password with the --password option.
""".strip().splitlines()
QUOTINGS = [str, repr, json.dumps, shlex.quote]


@pytest.mark.parametrize("form", FORMS)
def test_secret_is_masked_however_its_text_is_quoted(form):
    text = form.replace("@@", SECRET)
    for quoted in QUOTINGS if not set(form) & set("'\"\\") else [str]:
        assert "hunter2" not in mask(quoted(text))
    assert mask(mask(text)) == mask(text) != MASK


@pytest.mark.parametrize("text", ['fit --password "two @@"', "fit --password 'two @@'", '{"token": "two @@"}'])
@pytest.mark.parametrize("quoted", QUOTINGS)
def test_quoted_secret_is_masked_within_other_quotes(text, quoted):
    masked = mask(quoted(f"{text} then".replace("@@", SECRET)))
    assert ("hunter2" in masked, "then" in masked) == (False, True)


@pytest.mark.parametrize("form", FORMS)
def test_no_cut_shows_part_of_a_secret(form):
    text = form.replace("@@", SECRET)
    assert not any("Zq" in mask(masking.cut(text, length)) for length in range(len(text)))


@pytest.mark.parametrize("text", HEALTHY)
def test_healthy_text_is_left_alone(text):
    assert mask(text) == words.advised(text) == text


def test_only_the_secret_goes():
    assert mask("a --token abcd b 'pwd=ef gh' https://me:ij@host/k?sig=lmno&p=q") == (
        f"a --token {MASK} b 'pwd={MASK}' https://me:{MASK}@host/k?sig={MASK}&p=q"
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", " "])
def test_private_key_is_masked_even_if_either_end_is_cut_off(newline):
    begin, end = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
    body = [SECRET * 5, SECRET * 5, "hunter2="]
    for lines in ([begin, *body, end], [begin, *body[:2]], [*body, end]):
        assert "hunter2" not in mask(newline.join(lines))


def test_known_value_is_masked_even_if_its_end_is_cut_off():
    assert masking.without_values(f"a {SECRET} b {SECRET[:-2]}", [SECRET, "a"]) == f"a {MASK} b {MASK}"


def test_json_keeps_its_shape():
    record = {"token": SECRET, "tokens": 5, "pwd": "/home", "all": [{"command": f'fit --token "{SECRET}"'}], "a": None}
    assert masking.mask_json(record) == record | {"token": MASK, "all": [{"command": f'fit --token "{MASK}"'}]}


def test_command_with_a_masked_part_is_a_comment():
    assert shlex.split(words.advised(f"kill 7; vine_factory --env=API_TOKEN={SECRET}"), comments=True) == []


@given(st.lists(st.sampled_from([*" \n'\"\\=:@,;", "token", "--password", "://", "mysql", "-p", "a"]), max_size=30))
def test_any_text_before_a_secret_leaves_it_masked(parts):
    assert "hunter2" not in mask(f"{''.join(parts)}x\nAPI_TOKEN={SECRET}")
